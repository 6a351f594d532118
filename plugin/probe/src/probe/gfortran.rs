//! gfortran's facts, from the listing of a compile and one verbose run of its preprocessor.

use super::{Probe, stable_macros};
use crate::{
    listing::{Additions, Listing, Question},
    process::{ask_successfully, rejection},
};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Result, Target, TargetFacts, modules::writer::Writer, paths,
    toolchain::args::Argument, words,
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The starts of the options that the driver gives every f951 job, or that only tune its code.
#[rustfmt::skip]
const ROUTINE: &[&str] = &[
    "-quiet", "-dumpbase", "-dumpdir", "-auxbase", "-o", "-cpp=", "-imulti", "-iprefix", "-isysroot",
    "-fintrinsic-modules-path", "-fpre-include", "-m", "--param",
];

pub fn probe(probe: &mut Probe) -> Result<()> {
    let (invocation, sample) = (probe.invocation, &probe.sample);
    let (args, folder) = (&invocation.args, &invocation.args.working_folder);
    // The job of a second source shows whether a wrapper turns preprocessing on.
    let plain_source = sample.folder().join("plain.f08");
    sample.write(&plain_source, "      end\n")?;
    let listing = Listing::ask(
        invocation,
        &Question::Jobs("-###".into()),
        sample,
        &[plain_source.as_os_str()],
    )?;
    if !listing.succeeded {
        return Err(rejection(
            &[
                invocation.words(),
                words::owned(["-###", "-c", "probe.F90"]),
            ]
            .concat(),
            &listing.text,
        ));
    }
    let from_front_end = |job: &Vec<OsString>| {
        Some(
            job[job
                .iter()
                .position(|word| Path::new(word).ends_with("f951"))?..]
                .to_vec(),
        )
    };
    let front_ends: Vec<_> = listing.jobs.iter().filter_map(from_front_end).collect();
    let (Some(front_end), Some(plain)) = (front_ends.first(), front_ends.last()) else {
        return Err(
            Diagnostic::unable("the compiler's answer to `-###` names no f951 job").help(
                "a wrapper has to pass its arguments to gfortran, and leave its output alone",
            ),
        );
    };
    let job = CompilerArgs::parse(args.family, &front_end[1..], folder)?;
    probe.refuse_added_module_folder(&job)?;

    let is_routine = |argument: &Argument| {
        argument.input().is_some()
            || ROUTINE
                .iter()
                .any(|start| argument.option.starts_with(start))
    };
    let mut added = Additions::find(job.arguments.iter().filter(|a| !is_routine(a)), args, |a| {
        sample.is_mark(a)
    });
    let preprocesses = |job: &[OsString]| job.iter().any(|word| words::starts_with(word, "-cpp="));
    if !preprocesses(front_end) {
        added.trailing.push("-nocpp".into());
    } else if front_ends.len() > 1 && preprocesses(plain) {
        added.trailing.push("-cpp".into());
    }
    let (macros, system_include_folders) = ask_preprocessor(probe, &job)?;
    let field = |name| listing.fields(name).next().unwrap_or_default();
    let facts = TargetFacts {
        target: Target::host(field("Target: ")),
        macros,
        leading_flags: added.leading,
        flags: added.trailing,
        intrinsic_folders: job.paths("-fintrinsic-modules-path"),
        system_include_folders,
    };

    probe.note_jobs(&listing.jobs);
    // The driver looks for a `specs` file beside the folder of the intrinsic modules.
    probe.settings_folders.extend(
        facts
            .intrinsic_folders
            .last()
            .and_then(|own| own.parent())
            .map(PathBuf::from),
    );
    let toolchain = &mut probe.toolchain;
    let programs = listing
        .jobs
        .iter()
        .filter_map(|job| job.first())
        .cloned()
        .chain([field("COLLECT_GCC=").into(), front_end[0].clone()]);
    toolchain.programs.extend(programs.flat_map(which::which));
    toolchain.programs.extend(listing.settings_files(folder));
    toolchain.late_devices = offload_devices(args, field("OFFLOAD_TARGET_NAMES="));
    toolchain.module_writer = facts
        .intrinsic_folders
        .iter()
        .rev()
        .find_map(|own| Writer::of_file(&own.join("ieee_features.mod")));
    toolchain.targets.push(facts);
    Ok(())
}

/// The predefined macros, and the folders in which `#include` looks last.
fn ask_preprocessor(probe: &Probe, job: &CompilerArgs) -> Result<(Vec<String>, Vec<PathBuf>)> {
    let (invocation, sample) = (probe.invocation, &probe.sample);
    let folder = &invocation.args.working_folder;
    // A wrapper may not add to this run what it adds to a compile, so the job's switches are repeated.
    let switches = job.words_where(|argument| {
        let is_switch = ["-f", "-O", "-std=", "-undef", "-nostdinc"]
            .iter()
            .any(|start| argument.option.starts_with(start));
        is_switch && argument.value.is_none() && !argument.option.contains('/')
    });
    let action = words::owned(["-cpp", "-E", "-dM", "-v"]);
    let words = [
        invocation.words(),
        switches,
        action,
        vec![sample.source().into()],
    ]
    .concat();
    let (macros, report) = ask_successfully(&words, folder, Some(sample.folder()))?;
    let report = String::from_utf8_lossy(&report);
    let searched = report
        .lines()
        .skip_while(|line| !line.starts_with("#include <"))
        .skip(1);
    let searched = searched.map_while(|line| line.strip_prefix(' '));
    let mut folders: Vec<_> = searched.map(|own| paths::absolute(folder, own)).collect();
    let named = job.paths("-I");
    folders.retain(|own| !named.contains(own));
    Ok((stable_macros(&macros), folders))
}

/// The devices that `-foffload=` asks for. `configured` lists those that the compiler has.
fn offload_devices(args: &CompilerArgs, configured: &str) -> Vec<Target> {
    let mut triples: Vec<&str> = Vec::new();
    for value in args
        .arguments
        .iter()
        .filter_map(|a| a.option.strip_prefix("-foffload="))
    {
        match value.split('=').next().unwrap_or_default() {
            "disable" => triples.clear(),
            "default" => triples = configured.split(':').collect(),
            options if options.starts_with('-') => {}
            names => triples.extend(names.split(',')),
        }
    }
    triples.sort_unstable();
    triples.dedup();
    triples
        .iter()
        .filter(|triple| !triple.is_empty())
        .map(|t| Target::device(t, None, &[]))
        .collect()
}
