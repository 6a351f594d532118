//! Asks a compiler for its family, targets, macros and own folders, and remembers the answer.

mod flang;
mod gfortran;

use crate::{Compiler, Invocation};
use fortmod_scanner::Digest;
use fortmod_scanner::{
    CompilerArgs, Family, Options, Result, Target, TargetFacts, Toolchain,
    files::{self, Stamp},
    toolchain::args::Argument,
};
use fortmod_scanner::{environment, toolchain::family::Driver};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::hash::Hash;
use std::{
    env,
    path::{Path, PathBuf},
};

const MEMORY_VERSION: u32 = 2;

/// The starts of the names of variables through which wrappers and drivers choose what to run.
const STEERING_VARIABLES: &[&str] = &[
    "PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "OMPI_F",
    "MPICH_F",
    "I_MPI_F",
    "PE_ENV",
    "CRAY_ACCEL",
    "LOADEDMODULES",
    "SPACK_F",
    "ROCM_PATH",
    "CCC_OVERRIDE",
    "FCC_OVERRIDE",
];

pub(crate) fn probe(invocation: &Invocation, options: &Options) -> Result<Toolchain> {
    let (compiler, mut args) = (&invocation.compiler, invocation.args.clone());
    let family = args.family;
    let (_, version) = identify(compiler, options.family, &args.working_folder)?;
    args.arguments = args
        .arguments
        .iter()
        .filter(|a| can_change_facts(&args, a))
        .cloned()
        .collect();
    let args = args.with_absolute_paths();
    // `native` means something else on each machine that shares the home folder.
    let machine = args
        .words()
        .iter()
        .any(|word| word.as_encoded_bytes().ends_with(b"=native"))
        .then(this_machine);
    let question = (
        args.words(),
        &options.device_flags,
        &options.target_flags,
        family,
        machine,
    );
    remember(compiler, &question, || {
        let scratch = files::scratch_folder()?;
        let source = scratch.path().join("probe.f90");
        files::write_atomically(&source, b"end\n")?;
        let mut toolchain = Toolchain {
            family,
            version: version.clone(),
            programs: compiler.programs(),
            targets: Vec::new(),
            late_devices: Vec::new(),
            native: String::new(),
        };
        match family.conventions().driver {
            Driver::Gcc => gfortran::probe(compiler, &args, &source, &mut toolchain)?,
            Driver::Llvm => flang::probe(compiler, &args, options, &source, &mut toolchain)?,
            Driver::Opaque => toolchain.targets.push(documented_host(family)),
        }
        toolchain.programs.sort();
        toolchain.programs.dedup();
        Ok((toolchain.programs.clone(), toolchain))
    })
}

pub(crate) fn identify(
    compiler: &Compiler,
    named: Option<Family>,
    folder: &Path,
) -> Result<(Option<Family>, String)> {
    remember(compiler, &named, || {
        Ok((compiler.programs(), compiler.identify(named, folder)?))
    })
}

/// Leaving out the rest lets every file of a build share one probe.
fn can_change_facts(args: &CompilerArgs, argument: &Argument) -> bool {
    let option = argument.option.as_str();
    let is_per_file = matches!(
        option,
        "" | "-I"
            | "-D"
            | "-U"
            | "-o"
            | "-c"
            | "-S"
            | "-x"
            | "-l"
            | "-L"
            | "-cpp"
            | "-nocpp"
            | "-v"
            | "-fsyntax-only"
            | "-fpreprocessed"
            | "-ffixed-form"
            | "-ffree-form"
            | "-P"
    );
    let is_warning = option.starts_with("-W") && !option.starts_with("-Wp,");
    let writes_more = ["-M", "-save-temps", "-fdump-"]
        .iter()
        .any(|start| option.starts_with(start));
    !(is_per_file
        || is_warning
        || writes_more
        || option.contains("linker")
        || args.names_module_folder(argument))
}

fn documented_host(family: Family) -> TargetFacts {
    TargetFacts {
        target: Target::host(&format!(
            "{}-unknown-{}",
            env::consts::ARCH,
            env::consts::OS
        )),
        macros: family
            .conventions()
            .documented_macros
            .iter()
            .map(|text| text.to_string())
            .collect(),
        flags: Vec::new(),
        intrinsic_folders: Vec::new(),
        system_include_folders: Vec::new(),
    }
}

/// The definitions in the output of `-E -dM`, but for those that change by themselves.
fn stable_macros(listing: &[u8]) -> Vec<String> {
    let listing = String::from_utf8_lossy(listing);
    let volatile = [
        "__DATE__",
        "__TIME__",
        "__TIMESTAMP__",
        "__FILE__",
        "__LINE__",
        "__COUNTER__",
    ];
    let definitions = listing
        .lines()
        .filter_map(|line| line.strip_prefix("#define "));
    let is_stable = |text: &&str| !volatile.contains(&text.split(' ').next().unwrap_or_default());
    let mut macros: Vec<_> = definitions.filter(is_stable).map(String::from).collect();
    macros.sort();
    macros
}

/// Where Linux offers no identity, no answer about `native` is reused.
fn this_machine() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_else(|_| format!("{:?}", std::time::SystemTime::now()))
}

#[derive(Serialize, Deserialize)]
struct Remembered<T> {
    programs: Vec<(PathBuf, Option<Stamp>)>,
    answer: T,
}

/// `ask` returns the programs on which its answer depends, and the answer.
fn remember<T: Serialize + DeserializeOwned>(
    compiler: &Compiler,
    question: &impl Hash,
    ask: impl FnOnce() -> Result<(Vec<PathBuf>, T)>,
) -> Result<T> {
    let steers = |name: &str| {
        STEERING_VARIABLES
            .iter()
            .any(|start| name.starts_with(start))
    };
    let mut variables: Vec<_> = env::vars_os()
        .filter(|(name, _)| steers(&name.to_string_lossy()))
        .collect();
    variables.sort();
    let key = Digest::of_value(&(env!("CARGO_PKG_VERSION"), compiler, variables, question));
    let path =
        environment::user_cache_folder().map(|cache| cache.join("probes").join(key.to_string()));
    if let Some(known) = path
        .as_ref()
        .and_then(|p| files::load_state::<Remembered<T>>(p, MEMORY_VERSION))
        && known
            .programs
            .iter()
            .all(|(program, stamp)| Stamp::of(program) == *stamp)
    {
        tracing::trace!("remembered the probe {key} of {compiler}");
        return Ok(known.answer);
    }
    tracing::debug!("probing {compiler}");
    let (programs, answer) = ask()?;
    let programs = programs
        .into_iter()
        .map(|program| (program.clone(), Stamp::of(&program)))
        .collect();
    let known = Remembered { programs, answer };
    // A home folder that cannot be written only costs time.
    path.inspect(|path| drop(files::save_state(path, MEMORY_VERSION, &known)));
    Ok(known.answer)
}
