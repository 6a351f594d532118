//! flang's facts: its driver lists the targets, and each target's front end lists its macros.

use super::stable_macros;
use crate::{
    Compiler,
    jobs::{self, Job},
    process::ask_successfully,
};
use fortmod_scanner::{CompilerArgs, Diagnostic, Options, Result, TargetFacts, Toolchain, paths};
use std::path::{Path, PathBuf};

pub fn probe(
    compiler: &Compiler,
    args: &CompilerArgs,
    options: &Options,
    source: &Path,
    toolchain: &mut Toolchain,
) -> Result<()> {
    let compile = args.followed_by(&["-c".as_ref(), source])?;
    let scratch = source.parent().unwrap_or(source);
    // A scan needs no device library, so a missing one is left for the compile to report.
    let jobs = jobs::list(compiler, &compile, options, scratch).or_else(|error| {
        let without_library = compile.followed_by(&["-nogpulib"])?;
        jobs::list(compiler, &without_library, options, scratch).map_err(|_| error)
    })?;
    for job in &jobs {
        toolchain.programs.extend(which::which(&job.words[0]));
        toolchain
            .programs
            .extend(job.values("-mlink-builtin-bitcode").map(PathBuf::from));
    }
    let host_job = jobs
        .iter()
        .find(|job| job.target.as_ref().is_some_and(|t| t.is_host()));
    let host_job = host_job.ok_or_else(|| {
        Diagnostic::unable("the compiler's answer to `-###` names no front-end job for the host")
            .help("a wrapper has to pass its arguments to flang, and leave its output alone")
    })?;
    let host = CompilerArgs::parse(args.family, &host_job.words[1..], &args.working_folder)?;
    let from_wrapper = host.words_where(|argument| {
        let option = argument.option.as_str();
        let is_dialect = ["-fopen", "-ffixed", "-ffree", "-cpp", "-nocpp"]
            .iter()
            .any(|s| option.starts_with(s));
        option == "-I" || (is_dialect && !args.has(option))
    });
    for job in jobs.iter().filter(|job| job.analyses()) {
        let Some(target) = job.target.clone() else {
            continue;
        };
        if toolchain
            .targets
            .iter()
            .any(|known| known.target.name == target.name)
        {
            return Err(Diagnostic::unable(format!(
                "two offload jobs are both for {}",
                target.name
            ))
            .help("name each architecture once"));
        }
        // The scanner applies the device's own -D and -U, in the compiler's order.
        let flags = [
            from_wrapper.clone(),
            fortmod_scanner::words::owned(options.flags_for(&target)),
        ]
        .concat();
        let mut listing = job.doing(&["-cpp", "-E", "-dM"]);
        listing.remove("-U");
        let (macros, _) = ask_successfully(&listing.words, &args.working_folder, Some(scratch))?;
        toolchain.native.extend(
            job.values("-target-cpu")
                .chain(job.values("-target-feature"))
                .map(|value| value.to_string_lossy()),
        );
        toolchain.targets.push(TargetFacts {
            target,
            macros: stable_macros(&macros),
            flags,
            intrinsic_folders: intrinsic_folders(job, &args.working_folder),
            system_include_folders: Vec::new(),
        });
    }
    toolchain
        .targets
        .sort_by_key(|facts| !facts.target.is_host());
    Ok(())
}

/// After flang 22 the driver names a folder per triple. Before, the front end finds its own.
fn intrinsic_folders(job: &Job, working_folder: &Path) -> Vec<PathBuf> {
    let named = job
        .values("-fintrinsic-modules-path")
        .map(|path| paths::absolute(working_folder, path));
    let program = Path::new(&job.words[0]).canonicalize().ok();
    let beside_program = program.and_then(|program| Some(program.ancestors().nth(2)?.into()));
    let above_resources = job
        .value("-resource-dir")
        .and_then(|path| Some(Path::new(path).ancestors().nth(3)?.into()));
    let prefixes = [beside_program, above_resources].into_iter().flatten();
    let own = prefixes
        .map(|prefix: PathBuf| prefix.join("include/flang"))
        .find(|folder| folder.is_dir());
    named.chain(own).collect()
}
