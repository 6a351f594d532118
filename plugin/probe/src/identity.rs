//! Which family a compiler belongs to, and whether it is that compiler itself or a wrapper.

use crate::{
    Compiler, Invocation,
    call::has_compiler_name,
    listing::{Listing, Question, Sample, SampleRun},
    memory::{self, Slot},
    process::{ask, is_script},
    relevant::relevant,
};
use fortmod_scanner::{
    CompilerArgs, Digest, Family, Result, toolchain::family::Driver, words::split_gnu_words,
};
use serde::{Deserialize, Serialize};
use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Shells and build tools change these from one compile to the next.
const VOLATILE_VARIABLES: &[&str] = &[
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "MAKEFLAGS",
    "MFLAGS",
    "MAKELEVEL",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub family: Option<Family>,
    /// The line that gives the version.
    pub version: String,
    /// The dry run that it answers.
    pub question: Option<Question>,
    /// Whether it is the driver of GCC or LLVM itself, so that all that it reads is known.
    pub is_driver: bool,
    /// A wrapper that answers no dry run could be changed by any file.
    is_script: bool,
    /// The first program of its dry run.
    behind: Option<PathBuf>,
    environment: Digest,
}

impl Identity {
    /// What the compiler was when it was last asked. A wrapper may have changed since.
    pub fn remembered(compiler: &Compiler, named: Option<Family>, folder: &Path) -> Result<Self> {
        Ok(Self::recall(compiler, named, folder)?.0)
    }

    /// What the compiler is now, for a compile with these arguments.
    pub fn current(
        compiler: &Compiler,
        arguments: &[impl AsRef<OsStr>],
        named: Option<Family>,
        folder: &Path,
    ) -> Result<Self> {
        let (known, was_asked) = Self::recall(compiler, named, folder)?;
        if was_asked || known.is_driver {
            return Ok(known);
        }
        let still_holds = known.environment == environment()
            && match (known.family, &known.question) {
                (Some(family), Some(question)) => {
                    let args = relevant(&CompilerArgs::parse(family, arguments, folder)?);
                    let now = SampleRun::take(
                        &Invocation {
                            compiler: compiler.clone(),
                            args,
                        },
                        question,
                    )?;
                    now.program == known.behind
                }
                _ => !known.is_script,
            };
        if still_holds {
            return Ok(known);
        }
        tracing::debug!("the compiler behind {compiler} may have changed");
        memory::recent(&(compiler, named), || {
            Self::ask_and_remember(compiler, named, folder)
        })
    }

    /// Also returns whether the compiler has just been asked.
    fn recall(compiler: &Compiler, named: Option<Family>, folder: &Path) -> Result<(Self, bool)> {
        memory::recent(&(compiler, named), || {
            match Slot::new(&(compiler, named)).load() {
                Some(known) => Ok((known, false)),
                None => Ok((Self::ask_and_remember(compiler, named, folder)?, true)),
            }
        })
    }

    fn ask_and_remember(compiler: &Compiler, named: Option<Family>, folder: &Path) -> Result<Self> {
        let (mut family, mut version) = ask_version(compiler, named, folder)?;
        let mut files = compiler.programs();
        if family.is_none()
            && files.last().is_some_and(|program| is_script(program))
            && let Some(wrapped) = wrapped_compiler(compiler)?
            && let (Some(known), line) = ask_version(&wrapped, None, folder)?
        {
            (family, version) = (Some(known), line);
        }
        let mut identity = Self {
            family,
            version,
            question: None,
            is_driver: false,
            is_script: files.iter().any(|program| is_script(program)),
            behind: None,
            environment: environment(),
        };
        if let Some(family) = family {
            identity.try_dry_runs(compiler, family, named.is_some(), folder)?;
        }
        tracing::debug!("{compiler} is {identity:?}");
        files.extend(identity.behind.iter().flat_map(which::which));
        Slot::new(&(compiler, named)).save(files, || Ok(identity))
    }

    fn try_dry_runs(
        &mut self,
        compiler: &Compiler,
        family: Family,
        is_named: bool,
        folder: &Path,
    ) -> Result<()> {
        let conventions = family.conventions();
        let args = CompilerArgs::parse(family, &[] as &[&str], folder)?;
        let (invocation, sample) = (
            Invocation {
                compiler: compiler.clone(),
                args,
            },
            Sample::new()?,
        );
        let mut questions: Vec<_> = conventions
            .dry_run_flags
            .iter()
            .map(|flag| Question::Jobs(flag.to_string()))
            .collect();
        let is_opaque = conventions.driver == Driver::Opaque;
        if is_opaque {
            questions.extend(std::env::var_os("SPACK_FC").map(|_| Question::SpackDump));
            questions.push(Question::Show);
            questions.extend(
                conventions
                    .added_flags_query
                    .map(|flag| Question::Added(flag.into())),
            );
        }
        let more = conventions
            .syntax_only_flag
            .filter(|_| !is_opaque)
            .map(OsStr::new);
        for question in questions {
            let listing = Listing::ask(&invocation, &question, &sample, more.as_slice())?;
            // Some builds of classic flang print the version line of LLVM's.
            let runs = |name: &str| {
                listing.jobs.iter().any(|job| {
                    job.first()
                        .is_some_and(|program| Path::new(program).ends_with(name))
                })
            };
            let shown = Family::ALL
                .into_iter()
                .find(|other| other.conventions().telltale_program.is_some_and(runs));
            if let Some(other) = shown.filter(|other| *other != family && !is_named) {
                self.family = Some(other);
                return self.try_dry_runs(compiler, other, true, folder);
            }
            if !is_opaque || listing.answers(&question) {
                self.behind = listing
                    .first_program()
                    .filter(|path| !sample.owns(path.as_os_str()));
                self.is_driver =
                    !is_opaque && !self.is_script && is_driver(compiler, family, &listing);
                self.question = Some(question);
                break;
            }
        }
        Ok(())
    }
}

/// The family, and the line that shows it.
fn ask_version(
    compiler: &Compiler,
    named: Option<Family>,
    folder: &Path,
) -> Result<(Option<Family>, String)> {
    let families = named.map_or(Family::ALL.to_vec(), |family| vec![family]);
    let mut flags: Vec<_> = families
        .iter()
        .map(|family| family.conventions().version_flag)
        .collect();
    flags.dedup();
    let mut first_line = None;
    for flag in flags {
        let output = ask(&compiler.with_arguments(&[flag]), folder, None)?;
        let text =
            anstream::adapter::strip_bytes(&[output.stdout, output.stderr].concat()).into_vec();
        let text = String::from_utf8_lossy(&text);
        for family in &families {
            let marks = family.conventions().version_marks;
            if let Some(line) = text
                .lines()
                .find(|line| marks.iter().any(|mark| line.contains(mark)))
            {
                return Ok((Some(*family), line.trim().into()));
            }
        }
        first_line = first_line.or(text.lines().find(|line| !line.is_empty()).map(String::from));
    }
    Ok((named, first_line.unwrap_or_default()))
}

/// The compiler behind a wrapper with a banner of its own. `caf` answers `-show`, as MPI's wrappers
/// do, and any wrapper of GCC's driver passes `-###` on.
fn wrapped_compiler(wrapper: &Compiler) -> Result<Option<Compiler>> {
    // It may take the question for something else, and then its files have to land here.
    let sample = Sample::new()?;
    let answer = |words: &[&OsStr]| {
        ask(
            &wrapper.with_arguments(words),
            sample.folder(),
            Some(sample.folder()),
        )
    };
    let shown = answer(&["-show".as_ref()])?.stdout;
    let mut program = split_gnu_words(&shown).into_iter().next();
    if !program.as_deref().is_some_and(has_compiler_name) {
        let jobs = answer(&["-###".as_ref(), "-c".as_ref(), sample.source().as_ref()])?.stderr;
        let mut lines = jobs.split(|byte| *byte == b'\n');
        let driver = lines.find_map(|line| line.strip_prefix(b"COLLECT_GCC="));
        program = driver.map(|name| OsStr::from_bytes(name).to_owned());
    }
    Ok(program.and_then(|program| Compiler::locate(&[program], sample.folder()).ok()))
}

/// GCC's driver gives its own name, and flang's is its own front end.
fn is_driver(compiler: &Compiler, family: Family, listing: &Listing) -> bool {
    let real = |name: &OsStr| which::which(name).ok()?.canonicalize().ok();
    let own = listing
        .fields("COLLECT_GCC=")
        .next()
        .map(PathBuf::from)
        .or_else(|| listing.first_program());
    let ([word], Some(own)) = (compiler.words(), own) else {
        return false;
    };
    // ccache can stand in under the compiler's name, but its file has another.
    let has_name = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().contains(family.name()))
    };
    real(word)
        .filter(has_name)
        .is_some_and(|program| Some(program) == real(own.as_os_str()))
}

fn environment() -> Digest {
    memory::digest_of_variables(|name| {
        !VOLATILE_VARIABLES.contains(&name) && !name.starts_with("FORTMOD_")
    })
}
