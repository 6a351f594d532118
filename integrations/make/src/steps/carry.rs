//! Runs a recipe's `mv`, `cp`, `install` or `rm` of module files, and does the same to their device
//! variants, of which the Makefile knows nothing.

use super::run_as_it_is;
use crate::{
    history::note_moved_modules,
    recipe::FileOperation,
    session::{Compiled, Session},
};
use fortmod_probe::shell::program_name;
use fortmod_scanner::{
    Layout, Result, environment::working_folder, files, modules::suffixes::is_module_file, paths,
    toolchain::target::is_gpu_triple, words::starts_with,
};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

pub fn run(words: &[OsString], layout: Layout) -> Result<u8> {
    let operation = words
        .first()
        .and_then(|word| FileOperation::of(program_name(word)));
    let (Some(operation), Some(session)) = (operation, Session::join()) else {
        return run_as_it_is(words);
    };
    let here = working_folder()?;
    let mut words = words.to_vec();
    // Under -j, one recipe's `mv *.mod` also takes the modules of the recipes that run beside it.
    if operation == FileOperation::Move {
        session.await_writers(&words.iter().map(|word| program_name(word)).collect());
    }
    let lock = fs::File::open(&session.folder).and_then(|folder| folder.lock().map(|()| folder));
    let is_gone = |word: &OsString| is_module_file(word.as_ref()) && !here.join(word).exists();
    if operation == FileOperation::Move && words[..words.len() - 1].iter().any(is_gone) {
        let journal = session.journal::<Compiled>();
        let was_taken = |word: &OsString| match program_name(word) {
            name if name.starts_with('*') => journal
                .iter()
                .flat_map(|entry| &entry.sources)
                .any(|usage| !usage.writes.is_empty()),
            name => session.was_moved(name) || journal.iter().any(|entry| entry.wrote(name)),
        };
        let last = words.pop();
        words.retain(|word| !(is_gone(word) && was_taken(word)));
        words.extend(last);
        if operands(&words, operation).0.is_empty() {
            return Ok(0);
        }
    }
    let (named, destination) = operands(&words, operation);
    let named =
        HashSet::<PathBuf>::from_iter(named.iter().map(|path| paths::absolute(&here, path)));
    let destination = destination.map(|path| paths::absolute(&here, path));
    let (mut listings, mut carried) = (HashMap::new(), Vec::new());
    for host in named.iter().filter(|path| is_module_file(path)) {
        let (folder, name) = (
            host.parent().unwrap_or(&here),
            program_name(host.as_os_str()),
        );
        let listing = listings
            .entry(folder)
            .or_insert_with(|| device_entries(folder));
        for variant in variants(listing, name, layout) {
            let from = folder.join(&variant);
            if named.contains(&from) || !from.is_file() {
                continue;
            }
            // They go first, so that no compile finds the host's file without them.
            if let Some(to) = &destination {
                let to = if to.is_dir() {
                    to
                } else {
                    to.parent().unwrap_or(to)
                }
                .join(&variant);
                if paths::same_file(&from, &to)
                    || !to
                        .ancestors()
                        .nth(variant.components().count())
                        .is_some_and(Path::is_dir)
                {
                    continue;
                }
                files::write_if_changed(&to, &files::read(&from)?)?;
            }
            carried.push(from);
        }
    }
    let status = run_as_it_is(&words)?;
    if operation == FileOperation::Move && status == 0 {
        let mut modules = named.iter().filter(|path| is_module_file(path));
        modules.try_for_each(|path| session.note_move(program_name(path.as_os_str())))?;
    }
    if operation != FileOperation::Copy {
        carried
            .iter()
            .filter(|_| status == 0)
            .try_for_each(|path| remove(path, layout))?;
        listings
            .keys()
            .try_for_each(|folder| note_moved_modules(&session.state, &paths::real(folder)))?;
    }
    drop(lock);
    Ok(status)
}

/// The files that the command works on, and where it puts them.
fn operands(words: &[OsString], operation: FileOperation) -> (Vec<&Path>, Option<&Path>) {
    let (mut named, mut destination, mut words) = (Vec::new(), None, words.iter().skip(1));
    while let Some(word) = words.next() {
        if word == "-t" {
            destination = words.next().map(Path::new);
        } else if !starts_with(word, "-") {
            named.push(Path::new(word));
        }
    }
    if operation != FileOperation::Remove && destination.is_none() {
        destination = named.pop();
    }
    (named, destination)
}

/// The names in a folder that hold a device's name: alone, or between a module's name and `.mod`.
fn device_entries(folder: &Path) -> BTreeSet<String> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = names.filter_map(|entry| entry.file_name().into_string().ok());
    names
        .filter(|name| name.splitn(2, '.').any(starts_with_triple))
        .collect()
}

fn starts_with_triple(name: &str) -> bool {
    let is_cpu = [
        "x86_64-",
        "aarch64-",
        "ppc64",
        "powerpc64",
        "s390x-",
        "riscv64-",
        "loongarch64-",
    ]
    .iter()
    .any(|processor| name.starts_with(processor));
    (is_gpu_triple(name) || is_cpu) && name.matches('-').count() >= 2
}

/// Where the variants of the module file `host` may be, from its folder.
fn variants(entries: &BTreeSet<String>, host: &str, layout: Layout) -> Vec<PathBuf> {
    let (stem, extension) = host.rsplit_once('.').unwrap_or_default();
    let (start, end) = (format!("{stem}."), format!(".{extension}"));
    match layout {
        Layout::Suffix => {
            let of_module = entries
                .range(start.clone()..)
                .take_while(|name| name.starts_with(&start));
            of_module
                .filter(|name| name.ends_with(&end) && *name != host)
                .map(PathBuf::from)
                .collect()
        }
        Layout::Subdir => entries
            .iter()
            .map(|folder| Path::new(folder).join(host))
            .collect(),
        Layout::Bundle => vec![Path::new(host).with_extension("modbundle")],
        Layout::Shared | Layout::Driver => Vec::new(),
    }
}

fn remove(variant: &Path, layout: Layout) -> Result<()> {
    files::remove(variant)?;
    // A device's folder goes with its last file.
    variant
        .parent()
        .filter(|_| layout == Layout::Subdir)
        .inspect(|folder| drop(fs::remove_dir(folder)));
    Ok(())
}
