//! The jobs that flang's driver would run, as `-###` prints them.

pub mod intel;
mod job;
mod targets;

pub use job::Job;

use crate::{
    Compiler,
    listing::{Listing, split_listing},
    process::ask_successfully,
};
use fortmod_scanner::{CompilerArgs, Diagnostic, Options, Result, words};
use job::HOST_IR;
use std::path::{Path, PathBuf};
use targets::assign_targets;

/// The jobs for one source, with the device flags applied. Their temporary files are in `scratch`.
pub fn list(
    compiler: &Compiler,
    args: &CompilerArgs,
    options: &Options,
    scratch: &Path,
) -> Result<Vec<Job>> {
    Ok(list_with_settings(compiler, args, options, scratch)?.0)
}

/// Also returns the configuration files that the driver has read.
pub(crate) fn list_with_settings(
    compiler: &Compiler,
    args: &CompilerArgs,
    options: &Options,
    scratch: &Path,
) -> Result<(Vec<Job>, Vec<PathBuf>)> {
    let ask_driver = |more: &[String]| -> Result<Listing> {
        let words = compiler
            .with_arguments(&[args.words(), words::owned(more), vec!["-###".into()]].concat());
        let (_, text) = ask_successfully(&words, &args.working_folder, Some(scratch))?;
        Ok(Listing {
            succeeded: true,
            jobs: split_listing(&text),
            text,
        })
    };
    let listing = ask_driver(&[])?;
    let settings = listing.settings_files(&args.working_folder);
    let mut jobs = assign_targets(listing.jobs)?;
    let mut translations: Vec<(Vec<String>, Vec<Job>)> = Vec::new();
    for (index, job) in jobs.iter_mut().enumerate() {
        let Some(target) = &job.target else { continue };
        let flags = options.flags_for(target);
        let parsed = CompilerArgs::parse(args.family, &flags, &args.working_folder)?;
        if parsed
            .arguments
            .iter()
            .all(|a| matches!(a.option.as_str(), "-D" | "-U" | "-I"))
        {
            // In two words, as the driver would spell them.
            for argument in &parsed.arguments {
                job.append(&[
                    argument.option.as_ref(),
                    argument.value.as_deref().unwrap_or_default(),
                ]);
            }
            continue;
        }
        // The front end spells other flags differently, and only the driver knows how.
        if !translations.iter().any(|(known, _)| *known == flags) {
            translations.push((flags.clone(), assign_targets(ask_driver(&flags)?.jobs)?));
        }
        let translated = translations.iter().find(|(known, _)| *known == flags);
        let translated = translated.and_then(|(_, jobs)| jobs.get(index));
        let Some(mut translated) = translated
            .filter(|other| other.target == job.target)
            .cloned()
        else {
            return Err(Diagnostic::unable(format!(
                "the device flags for {} change which jobs the compiler runs",
                target.name
            ))
            .help("give flags that choose targets or outputs with the compiler's other flags"));
        };
        for option in ["-o", HOST_IR] {
            job.value(option)
                .inspect(|path| translated.replace(option, path));
        }
        translated.replace_input(job.input());
        *job = translated;
    }
    Ok((jobs, settings))
}
