//! How much a result depends on where it was made, found by looking for paths in it.

use super::Action;
use fortmod_cache::Entry;
use fortmod_scanner::paths;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

/// Flags whose output is compressed or escaped, so that a path in it cannot be seen.
const HIDES_PATHS: &[&str] = &[
    "-flto",
    "-emit-llvm",
    "-fembed-",
    "-gz",
    "--compress-debug-sections",
];

/// Each holds more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dependence {
    /// The files' names alone.
    Nothing,
    /// The source's path as the command spells it, which run-time messages quote.
    SourcePath,
    /// Every path of the command, after `-ffile-prefix-map`.
    MappedPaths,
    /// Every path as the command spells it.
    Paths,
    /// The working folder and the absolute paths too.
    Place,
}

impl Dependence {
    pub const ALL: [Self; 5] = [
        Self::Nothing,
        Self::SourcePath,
        Self::MappedPaths,
        Self::Paths,
        Self::Place,
    ];
}

impl Action {
    /// `quotes_paths` tells whether the source can put a file's path into a constant, of which
    /// the object may keep only a part. Where a path could be hidden, it is taken to be there.
    pub fn dependence(&self, entry: &Entry, quotes_paths: bool) -> Dependence {
        let modules = entry.modules.iter().flat_map(|files| files.values());
        let outputs: Vec<_> = [&entry.object, &entry.stdout, &entry.stderr]
            .into_iter()
            .chain(modules)
            .collect();
        let holds = |mark: &[u8]| {
            outputs
                .iter()
                .any(|bytes| memmem::find(bytes, mark).is_some())
        };
        let source_word = self.source_word.as_bytes();
        let holds_apart_from_source = |folder: &OsStr| {
            outputs.iter().any(|bytes| {
                memmem::find_iter(bytes, folder.as_bytes())
                    .any(|at| !bytes[at..].starts_with(source_word))
            })
        };
        let has_flag = |starts: &[&str]| {
            let mut flags = self.command.flags.iter();
            flags.any(|flag| {
                starts
                    .iter()
                    .any(|start| flag.as_bytes().starts_with(start.as_bytes()))
            })
        };
        let has_debug_information = has_flag(&["-g", "-debug-info-kind"]);
        let is_readable = entry.object.starts_with(b"\x7fELF")
            && !has_flag(HIDES_PATHS)
            && !holds(b".gnu.offload_lto")
            && (!has_debug_information || holds(b"GNU Fortran") || holds(b"flang version"));

        let folders_of_texts = self.texts.iter().filter_map(|text| text.0.parent());
        let mut folders: Vec<_> = folders_of_texts
            .take(1)
            .flat_map(|f| [f.into(), paths::real(f)])
            .collect();
        folders.push(self.place.working_folder.clone());
        folders.extend(self.place.shell_folder.iter().map(Into::into));
        if self.place.inode.is_some()
            || !is_readable
            || folders
                .iter()
                .any(|f| holds_apart_from_source(f.as_os_str()))
        {
            return Dependence::Place;
        }

        let name = |path: &Path| path.file_name().unwrap_or_default().as_bytes().to_vec();
        let names: Vec<_> = self.texts.iter().map(|text| name(&text.0)).collect();
        let has_messages = !(entry.stdout.is_empty() && entry.stderr.is_empty());
        let includes_show = (1..names.len())
            .any(|at| quotes_paths || holds(&names[at]) || names[..at].contains(&names[at]));
        // gfortran warns of an include folder that does not exist.
        let names_a_folder = |(_, word): &(usize, std::ffi::OsString)| {
            let folder = word.as_bytes().strip_prefix(b"-I");
            folder.is_some_and(|folder| memmem::find(&entry.stderr, folder).is_some())
        };
        if has_debug_information || includes_show || self.command.paths.iter().any(names_a_folder) {
            let maps = &self.command.prefix_maps;
            let is_mapped_away = !maps.is_empty()
                && !has_messages
                && !quotes_paths
                && !maps.iter().any(|(old, _)| holds(old.as_bytes()));
            return if is_mapped_away {
                Dependence::MappedPaths
            } else {
                Dependence::Paths
            };
        }
        // Every object holds the bare name, so a source that is spelled so shows nothing.
        let source_shows = !source_word.contains(&b'/') || holds(&[b"/", &names[0][..]].concat());
        match source_shows || has_messages || quotes_paths {
            true => Dependence::SourcePath,
            false => Dependence::Nothing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Dependence::*, *};

    fn of(flags: &str, object: &str) -> Dependence {
        let mut action = crate::action::tests::action(flags);
        action.place.inode = None;
        let entry = Entry {
            object: format!("\x7fELF a.f90 {object}").into(),
            ..Entry::default()
        };
        action.dependence(&entry, false)
    }

    #[test]
    fn a_result_depends_on_the_paths_that_it_holds_or_may_hide() {
        assert_eq!(of("", ""), Nothing);
        assert_eq!(of("", "In file '/co/src/a.f90'"), SourcePath);
        assert_eq!(of("", "In file 'inc/i.inc'"), Paths);
        assert_eq!(
            of("-g -ffile-prefix-map=/co=.", "GNU Fortran ./src/a.f90"),
            MappedPaths
        );
        assert_eq!(
            of("-g -ffile-prefix-map=/co=.", "GNU Fortran /co/src/a.f90"),
            Paths
        );
        assert_eq!(of("-g", "GNU Fortran /co/build"), Place);
        assert_eq!(of("-g", "compressed"), Place);
        assert_eq!(of("-flto", ""), Place);
    }
}
