//! Digests of the compiler's own files. They are large, so each is remembered with its stamp.

use crate::{listing::Listing, plan::Plan};
use fortmod_probe::{Slot, process};
use fortmod_scanner::{Diagnostic, Digest, Result, paths};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The shared libraries that parse, fold constants or generate code. The C library is left out,
/// so that machines with other system updates still share results.
const COMPILER_LIBRARIES: &[&str] = &[
    "libLLVM",
    "libMLIR",
    "libclang",
    "libflang",
    "libFortran",
    "libFIR",
    "libHLFIR",
    "libgmp",
    "libmpfr",
    "libmpc",
    "libisl",
    "libbfd",
];

#[derive(Serialize, Deserialize)]
struct ToolFile {
    #[serde(with = "paths::stored")]
    path: PathBuf,
    digest: Digest,
}

type Located = Vec<(PathBuf, Digest)>;

/// The digests of all tools, and the files of those that the jobs use themselves.
pub fn digests(
    plan: &Plan,
    listing: &Listing,
    data_files: &[PathBuf],
) -> Result<(Vec<Digest>, Located)> {
    let folder = &plan.args.working_folder;
    let mut programs = (listing.jobs.iter().map(|job| locate(&job.words[0], folder)))
        .collect::<Result<Vec<_>>>()?;
    programs.sort();
    programs.dedup();
    let data_files: Vec<_> = data_files
        .iter()
        .map(|path| paths::absolute(folder, path))
        .collect();
    let slot = Slot::new(&(&programs, &data_files, &plan.toolchain.programs));
    let known: Vec<ToolFile> = match slot.load() {
        Some(known) => known,
        None => {
            tracing::debug!("taking digests of the compiler's files");
            let libraries = programs.iter().flat_map(|program| libraries(program));
            let others = programs
                .iter()
                .chain(&data_files)
                .chain(&plan.toolchain.programs);
            let all = BTreeSet::from_iter(others.cloned().chain(libraries));
            slot.save(all.iter().cloned().collect(), || {
                all.into_iter().map(read).collect()
            })?
        }
    };
    let mut digests: Vec<_> = known.iter().map(|file| file.digest).collect();
    digests.sort();
    digests.dedup();
    let is_used_by_jobs = |file: &ToolFile| {
        programs.contains(&file.path)
            || data_files.contains(&file.path)
            || !plan.toolchain.programs.contains(&file.path)
    };
    let located = known.into_iter().filter(is_used_by_jobs);
    Ok((
        digests,
        located.map(|file| (file.path, file.digest)).collect(),
    ))
}

fn read(path: PathBuf) -> Result<ToolFile> {
    // A probe also lists the settings files and folders whose appearance would matter.
    let digest = if path.is_file() {
        Digest::of_file(&path)?
    } else {
        Digest::of(b"")
    };
    Ok(ToolFile { path, digest })
}

/// Empty for a script or a static program, and where there is no `ldd`.
fn libraries(program: &Path) -> Vec<PathBuf> {
    let Ok(output) = process::ask(&["ldd".into(), program.into()], "/".as_ref(), None) else {
        return Vec::new();
    };
    let library = |line: &[u8]| {
        let (line, arrow) = (line.trim_ascii(), b" => ");
        COMPILER_LIBRARIES
            .iter()
            .find(|name| line.starts_with(name.as_bytes()))?;
        let path = &line[memchr::memmem::find(line, arrow)? + arrow.len()..];
        let path = &path[..memchr::memmem::rfind(path, b" (")?];
        Some(paths::absolute("/".as_ref(), OsStr::from_bytes(path)))
    };
    output
        .stdout
        .split(|byte| *byte == b'\n')
        .filter_map(library)
        .collect()
}

/// The program that a job's first word names.
pub fn locate(word: &OsStr, folder: &Path) -> Result<PathBuf> {
    which::which_in(word, std::env::var_os("PATH"), folder).map_err(|_| {
        Diagnostic::unable(format!(
            "the compiler runs `{}`, which was not found",
            word.display()
        ))
    })
}
