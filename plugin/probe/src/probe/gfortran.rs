//! gfortran's facts, from one verbose run of its preprocessor and the listing of a compile.

use super::stable_macros;
use crate::{Compiler, process::ask_successfully};
use fortmod_scanner::words;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Result, Target, TargetFacts, Toolchain, paths, words::split_gnu_words,
};
use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

pub fn probe(
    compiler: &Compiler,
    args: &CompilerArgs,
    source: &Path,
    toolchain: &mut Toolchain,
) -> Result<()> {
    let ask = |more: &[&str]| {
        let words = compiler
            .with_arguments(&[args.words(), words::owned(more), vec![source.into()]].concat());
        ask_successfully(&words, &args.working_folder, source.parent())
    };
    let (_, listing) = ask(&["-###", "-c"])?;
    let (macros, report) = ask(&["-cpp", "-E", "-dM", "-v"])?;
    let (jobs, listing, report) = (
        &listing,
        String::from_utf8_lossy(&listing),
        String::from_utf8_lossy(&report),
    );
    let field = |name: &str| listing.lines().find_map(|line| line.strip_prefix(name));

    let mut jobs = jobs
        .split(|byte| *byte == b'\n')
        .filter(|line| line.starts_with(b" "))
        .map(split_gnu_words);
    let front_end = jobs.find_map(|words| {
        Some(words[words.iter().position(|w| Path::new(w).ends_with("f951"))?..].to_vec())
    });
    let front_end = front_end.ok_or_else(|| {
        Diagnostic::unable("the compiler's answer to `-###` names no f951 job")
            .help("a wrapper has to pass its arguments to gfortran, and leave its output alone")
    })?;
    let programs = [
        field("COLLECT_GCC=").map(OsStr::new),
        Some(&front_end[0]),
        Some("as".as_ref()),
    ]
    .into_iter()
    .flatten();
    toolchain
        .programs
        .extend(programs.filter_map(|name| which::which(name).ok()));

    let job = CompilerArgs::parse(args.family, &front_end[1..], &args.working_folder)?;
    let named_folders = job.paths("-I");
    let searched = report
        .lines()
        .skip_while(|line| !line.starts_with("#include <"))
        .skip(1);
    let searched = searched.map_while(|line| line.strip_prefix(' '));
    let mut system_include_folders: Vec<PathBuf> = searched
        .map(|folder| paths::absolute(&args.working_folder, folder))
        .collect();
    system_include_folders.retain(|folder| !named_folders.contains(folder));

    let from_wrapper = job.words_where(|argument| {
        let option = argument.option.as_str();
        let is_dialect = option.starts_with("-f")
            && !option.starts_with("-fpre-include")
            && !option.starts_with("-fintrinsic-modules-path");
        option == "-I" || (is_dialect && !args.has(option))
    });
    let preprocesses = job
        .arguments
        .iter()
        .any(|argument| argument.option.starts_with("-cpp"));
    toolchain.native = job
        .words_where(|a| a.option.starts_with("-m") || a.option == "--param")
        .join(" ".as_ref())
        .to_string_lossy()
        .into();
    toolchain.late_devices =
        offload_devices(args, field("OFFLOAD_TARGET_NAMES=").unwrap_or_default());
    toolchain.targets.push(TargetFacts {
        target: Target::host(field("Target: ").unwrap_or_default()),
        macros: stable_macros(&macros),
        flags: from_wrapper
            .into_iter()
            .chain(preprocesses.then(|| "-cpp".into()))
            .collect(),
        intrinsic_folders: job.paths("-fintrinsic-modules-path"),
        system_include_folders,
    });
    Ok(())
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
