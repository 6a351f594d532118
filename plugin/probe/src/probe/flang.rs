//! flang's facts: its driver lists the targets, and each target's front end lists its macros.

use super::{Probe, stable_macros};
use crate::{
    jobs::{self, Job},
    listing::Additions,
    process::ask_successfully,
};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Result, Target, TargetFacts, modules::writer::Writer, paths,
    toolchain::args::Argument, words,
};
use std::path::{Path, PathBuf};

/// The starts of the front end's options that matter to a scan, or to what may be cached.
const NOTABLE: &[&str] = &[
    "-f", "-I", "-D", "-U", "-O", "-cpp", "-nocpp", "-load", "-plugin",
];

/// The starts of those among them that the driver adds by itself.
#[rustfmt::skip]
const ROUTINE: &[&str] = &[
    "-fc1", "-fcolor-", "-fembed-offload", "-fintrinsic-modules-path", "-fversion-loops", "-fopenmp-targets",
];

pub fn probe(probe: &mut Probe) -> Result<()> {
    let (invocation, options, sample) = (probe.invocation, probe.options, &probe.sample);
    let (args, folder) = (&invocation.args, &invocation.args.working_folder);
    let compile = sample.compile(args)?;
    let list =
        |args| jobs::list_with_settings(&invocation.compiler, args, options, sample.folder());
    // A scan needs no device library, so a missing one is left for the compile to report.
    let without_library = compile.followed_by(&["-nogpulib"])?;
    let (jobs, settings) =
        list(&compile).or_else(|error| list(&without_library).map_err(|_| error))?;
    let host_job = jobs
        .iter()
        .find(|job| job.target.as_ref().is_some_and(Target::is_host));
    let host_job = host_job.ok_or_else(|| {
        Diagnostic::unable("the compiler's answer to `-###` names no front-end job for the host")
            .help("leave out --offload-device-only; a wrapper has to pass its arguments to flang, and leave its output alone")
    })?;
    let host = CompilerArgs::parse(args.family, &host_job.words[1..], folder)?;
    probe.refuse_added_module_folder(&host)?;
    let is_notable = |argument: &&Argument| {
        let starts_with_any = |starts: &[&str]| {
            starts
                .iter()
                .any(|start| argument.option.starts_with(start))
        };
        starts_with_any(NOTABLE) && !starts_with_any(ROUTINE)
    };
    let mut added = Additions::find(host.arguments.iter().filter(is_notable), args, |a| {
        sample.is_mark(a)
    });
    let has_option =
        |args: &CompilerArgs, start| args.arguments.iter().any(|a| a.option.starts_with(start));
    if has_option(&host, "-debug-info-kind") && !has_option(args, "-g") {
        added.trailing.push("-g".into());
    }

    let mut targets = Vec::new();
    for job in jobs.iter().filter(|job| job.analyses()) {
        let Some(target) = job.target.clone() else {
            continue;
        };
        // The scanner applies every -D and -U, in the compiler's order.
        let mut listing = job.doing(&["-cpp", "-E", "-dM"]);
        listing.remove("-D");
        listing.remove("-U");
        let (macros, _) = ask_successfully(&listing.words, folder, Some(sample.folder()))?;
        targets.push(TargetFacts {
            macros: stable_macros(&macros),
            leading_flags: added.leading.clone(),
            flags: [
                added.trailing.clone(),
                words::owned(options.flags_for(&target)),
            ]
            .concat(),
            intrinsic_folders: intrinsic_folders(job, folder),
            ..TargetFacts::new(target)
        });
    }
    targets.sort_by_key(|facts| !facts.target.is_host());

    probe.note_jobs(&Vec::from_iter(jobs.iter().map(|job| job.words.clone())));
    // The driver looks for configuration files beside itself.
    probe
        .settings_folders
        .extend(Path::new(&host_job.words[0]).parent().map(PathBuf::from));
    let toolchain = &mut probe.toolchain;
    for job in &jobs {
        toolchain.programs.extend(which::which(&job.words[0]));
        toolchain
            .programs
            .extend(job.values("-mlink-builtin-bitcode").map(PathBuf::from));
    }
    toolchain.programs.extend(settings);
    toolchain.module_writer = Some(Writer::Flang);
    toolchain.targets = targets;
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
