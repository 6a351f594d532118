//! Keeps compilers' answers: for a moment in this process, and for good in the user's cache folder.
//! Losing either costs only time.

use fortmod_scanner::{
    Digest, Result, environment,
    files::{self, Snapshot},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    any::{Any, TypeId},
    collections::HashMap,
    env,
    hash::Hash,
    path::PathBuf,
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

const VERSION: u32 = 5;

/// Long enough for one compile to ask once, and short enough for `fortmod watch` to see a change.
const MOMENT: Duration = Duration::from_secs(2);

/// The starts of the names of the variables that the drivers of GCC and LLVM read. A wrapper may
/// read any, so no list covers it: it is asked again instead.
const DRIVER_VARIABLES: &[&str] = &[
    "PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "COMPILER_PATH",
    "LIBRARY_PATH",
    "LD_",
    "GCC_",
    "CLANG_",
    "CCC_",
    "FCC_",
    "ROCM_",
    "HIP_",
    "CUDA_PATH",
    "SDKROOT",
    "MACOSX_",
];

/// An answer, and the files and folders whose change outdates it.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    files: Snapshot,
    answer: T,
}

/// The place of one answer in the user's cache folder.
pub struct Slot(Option<PathBuf>);

impl Slot {
    pub fn new(question: &impl Hash) -> Self {
        let variables = digest_of_variables(|name| {
            DRIVER_VARIABLES.iter().any(|start| name.starts_with(start))
        });
        let key = Digest::of_value(&(env!("CARGO_PKG_VERSION"), VERSION, variables, question));
        Self(
            environment::user_cache_folder()
                .map(|cache| cache.join("probes").join(key.to_string())),
        )
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let stored: Stored<T> = files::load_state(self.0.as_ref()?, VERSION)?;
        stored.files.holds().then_some(stored.answer)
    }

    /// Keeps what `ask` gives, for as long as `files` stay as they were before it ran.
    pub fn save<T: Serialize>(
        &self,
        mut files: Vec<PathBuf>,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // Another build of fortmod may draw other conclusions.
        files.extend(env::current_exe());
        let started = (self.0.as_ref()).and_then(|path| files::now_beside(path).ok());
        let mut files = Snapshot::new(files, started.unwrap_or_default());
        files.complete(Vec::new());
        let stored = Stored {
            files,
            answer: ask()?,
        };
        if let Some(Err(fault)) = self
            .0
            .as_ref()
            .map(|path| files::save_state(path, VERSION, &stored))
        {
            tracing::debug!("the answer is not remembered: {}", fault.message);
        }
        Ok(stored.answer)
    }
}

pub fn digest_of_variables(counts: impl Fn(&str) -> bool) -> Digest {
    let mut variables: Vec<_> = env::vars_os()
        .filter(|(name, _)| counts(&name.to_string_lossy()))
        .collect();
    variables.sort();
    Digest::of_value(&variables)
}

/// Calls `ask`, unless this process has just had an answer to the same question.
pub fn recent<T: Clone + Send + 'static>(
    question: &impl Hash,
    ask: impl FnOnce() -> Result<T>,
) -> Result<T> {
    type Answers = HashMap<Digest, (Instant, Box<dyn Any + Send>)>;
    static ANSWERS: LazyLock<Mutex<Answers>> = LazyLock::new(Mutex::default);
    let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = Digest::of_value(&(TypeId::of::<T>(), question));
    if let Some((time, answer)) = answers().get(&key)
        && time.elapsed() < MOMENT
        && let Some(answer) = answer.downcast_ref::<T>()
    {
        return Ok(answer.clone());
    }
    let answer = ask()?;
    answers().insert(key, (Instant::now(), Box::new(answer.clone())));
    Ok(answer)
}
