//! The facts of a compiler whose jobs fortmod cannot run: its family's table, corrected by a dry
//! run and by one real compile.

use super::Probe;
use crate::{
    jobs::intel,
    listing::{Additions, Listing, Question, Sample, added_flags},
    process,
};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, ModuleName, Result, Target, TargetFacts, modules::writer::Writer,
    toolchain::family::Variants, words,
};
use std::{env, ffi::OsString, path::PathBuf};

/// Indented, so that it is valid in both source forms.
const SUBMODULE_SOURCE: &str = "      module outer
      interface
      module subroutine act()
      end subroutine
      end interface
      end module
      submodule (outer) inner
      contains
      module subroutine act()
      end subroutine
      end submodule
";

/// Marks the folder of Intel's own modules.
const INTEL_INTRINSIC_MODULE: &str = "iso_c_binding.modintr";

pub(super) fn probe(probe: &mut Probe, question: Option<&Question>) -> Result<()> {
    let (invocation, sample) = (probe.invocation, &probe.sample);
    let (args, conventions) = (&invocation.args, invocation.args.family.conventions());
    let triple = format!("{}-unknown-{}", env::consts::ARCH, env::consts::OS);
    let mut runs = vec![(Target::host(&triple), Additions::default())];
    let (mut jobs, mut rejects_the_flags) = (Vec::new(), false);
    if let Some(question) = question {
        let listing = Listing::ask(invocation, question, sample, &[])?;
        rejects_the_flags = !listing.succeeded;
        if conventions.variants == Variants::WrittenByDriver {
            jobs = intel::read(&listing.text);
        }
        if jobs.is_empty() {
            runs[0].1 = added_flags(&listing.jobs.concat(), question, sample, args)?;
        } else {
            runs.clear();
        }
        for job in &jobs {
            if let Some(target) = &job.target {
                let words = without_source_folder(&job.words, sample);
                runs.push((target.clone(), added_flags(&words, question, sample, args)?));
            }
        }
        let programs = jobs.iter().map(|job| job.words[0].clone().into());
        let programs = programs.chain(listing.first_program());
        (probe.toolchain.programs).extend(programs.flat_map(which::which));
    }
    if conventions.variants == Variants::WrittenByDriver && jobs.is_empty() && !rejects_the_flags {
        refuse_hidden_devices(args)?;
    }
    let mut from_variable = Vec::new();
    if let Some((variable, off)) = conventions.search_variable
        && !off.is_some_and(|flag| args.has(flag))
    {
        let list = env::var_os(variable).unwrap_or_default();
        let folders = env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
        from_variable.extend(folders.map(|folder| words::joined("-I", folder)));
    }
    let mut macros = (conventions.version_macros)(&probe.toolchain.version);
    macros.extend(
        conventions
            .documented_macros
            .iter()
            .map(ToString::to_string),
    );
    probe.toolchain.native = format!("{runs:?} {from_variable:?}");
    for (target, added) in runs {
        let folders = added
            .trailing
            .iter()
            .filter_map(|word| words::strip_prefix(word, "-I"));
        let is_compilers = |folder: &PathBuf| folder.join(INTEL_INTRINSIC_MODULE).is_file();
        let device_flags = words::owned(probe.options.flags_for(&target));
        probe.toolchain.targets.push(TargetFacts {
            macros: macros.clone(),
            intrinsic_folders: folders.map(PathBuf::from).filter(is_compilers).collect(),
            leading_flags: added.leading,
            flags: [device_flags, added.trailing, from_variable.clone()].concat(),
            ..TargetFacts::new(target)
        });
    }
    if conventions.has_hidden_device_runs {
        let named = args.arguments.iter().filter_map(|argument| {
            ["--offload-arch=", "-fopenmp-targets="]
                .iter()
                .find_map(|start| argument.option.strip_prefix(start))
        });
        probe.toolchain.late_devices = named
            .flat_map(|list| list.split(','))
            .map(|name| Target::device(name, None, &[]))
            .collect();
    }
    look_at_module_files(probe)
}

/// Only ifx's list of jobs shows its devices. Taken for a host-only compile, it would give them the host's values.
fn refuse_hidden_devices(args: &CompilerArgs) -> Result<()> {
    let mut options = args.arguments.iter().map(|argument| &argument.option);
    match options.find(|option| option.starts_with("-fopenmp-targets")) {
        None => Ok(()),
        Some(option) => Err(Diagnostic::unable(format!(
            "this compiler is given `{option}`, but does not list ifx's jobs under `-###`, so \
             fortmod can give its devices neither their modules nor device flags"
        ))
        .help("make the wrapper pass `-###` on to ifx, or name ifx itself")),
    }
}

/// ifx names the source's folder and the working folder before the user's first `-I`. The search
/// order in the family's table has them.
fn without_source_folder(job: &[OsString], sample: &Sample) -> Vec<OsString> {
    let mut words = job.to_vec();
    let first = words.iter().position(|word| words::starts_with(word, "-I"));
    if let Some(at) = first.filter(|at| sample.owns(&words[*at])) {
        words.remove(at);
    }
    words.retain(|word| word != "-I.");
    words
}

/// Cray's file names change with its version and its flags, so a compile shows them. If that
/// fails, the table stands, and the user's own compile gets the compiler's message.
fn look_at_module_files(probe: &mut Probe) -> Result<()> {
    let (invocation, sample) = (probe.invocation, &probe.sample);
    let compile = invocation.with_args(sample.compile(&invocation.args)?);
    let compiles = |text| {
        sample.write(&sample.source(), text)?;
        process::ask(&compile.words(), sample.folder(), Some(sample.folder()))
            .map(|output| output.status.success())
    };
    // The user's flags may rule out submodules.
    probe.is_complete =
        compiles(SUBMODULE_SOURCE)? || compiles("      module outer\n      end module\n")?;
    let entries = std::fs::read_dir(sample.folder())
        .into_iter()
        .flatten()
        .flatten();
    let written: Vec<_> = entries
        .flat_map(|entry| entry.file_name().into_string())
        .collect();
    let toolchain = &mut probe.toolchain;
    toolchain.naming = toolchain
        .naming
        .fitted_to(&ModuleName::new("outer:inner"), &written);
    let module = toolchain.naming.module_file(&ModuleName::new("outer"));
    toolchain.module_writer = Writer::of_file(&sample.folder().join(module));
    tracing::debug!(
        "a compile wrote {written:?}, so the naming is {:?}",
        toolchain.naming
    );
    Ok(())
}
