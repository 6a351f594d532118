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
    Layout, Result,
    environment::working_folder,
    files,
    modules::{layout::is_target_name, modfile::intel, suffixes::is_module_file},
    paths,
    words::starts_with,
};
use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

pub fn run(words: &[OsString]) -> Result<u8> {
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
    let _turn = files::Lock::exclusive(&session.folder);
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
    let mut destination_folder = destination.map(|path| paths::absolute(&here, path));
    if let Some(file) = destination_folder.as_mut().filter(|path| !path.is_dir()) {
        file.pop();
    }
    let (mut listings, mut carried) = (HashMap::new(), Vec::new());
    for host in named.iter().filter(|path| is_module_file(path)) {
        let (folder, name) = (
            host.parent().unwrap_or(&here),
            program_name(host.as_os_str()),
        );
        let listing = listings
            .entry(folder)
            .or_insert_with(|| variants_in(folder));
        let variants = listing.get(name).map_or(&[][..], Vec::as_slice);
        // Plain ifx would prefer an earlier copy's `k.modmic` to a new `k.mod` that has none.
        let of_driver = PathBuf::from(Layout::driver_variant(name));
        if let Some(to) = &destination_folder
            && !variants.contains(&of_driver)
            && intel::is_sealed(&to.join(&of_driver))
        {
            files::remove(&to.join(&of_driver))?;
        }
        for variant in variants {
            let from = folder.join(variant);
            if named.contains(&from) || !from.is_file() {
                continue;
            }
            // They go first, so that no compile finds the host's file without them.
            if let Some(to) = &destination_folder {
                let to = to.join(variant);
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
            .try_for_each(|path| remove(path))?;
        listings
            .keys()
            .try_for_each(|folder| note_moved_modules(&session.state, &paths::real(folder)))?;
    }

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

/// The variants in a folder, as paths from it, by the name of the host's file.
fn variants_in(folder: &Path) -> HashMap<String, Vec<PathBuf>> {
    let names = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    };
    let mut variants = HashMap::<_, Vec<_>>::new();
    for name in names(folder) {
        let paths = if is_target_name(&name) {
            Vec::from_iter(names(&folder.join(&name)).map(|file| format!("{name}/{file}")))
        } else {
            Vec::new()
        };
        for path in paths.into_iter().chain([name]) {
            if let Some((_, host)) = Layout::of_variant(&path) {
                variants.entry(host).or_default().push(path.into());
            }
        }
    }
    variants
}

fn remove(variant: &Path) -> Result<()> {
    files::remove(variant)?;
    // A device's folder goes with its last file.
    if let Some(folder) = variant.parent()
        && is_target_name(program_name(folder.as_os_str()))
    {
        drop(fs::remove_dir(folder));
    }
    Ok(())
}
