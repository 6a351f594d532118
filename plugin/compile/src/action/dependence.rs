//! How much a result depends on where it was made, found by looking for paths in it.

use super::Action;
use fortmod_cache::Entry;
use fortmod_scanner::{paths, toolchain::flags::Property, words};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

/// Each holds more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dependence {
    /// The files' names alone.
    Nothing,
    /// The source's path as the command spells it, which run-time messages quote.
    SourcePath,
    /// The paths of the includes too, but no folder in which only modules are found.
    TextPaths,
    /// Every path of the command, after `-ffile-prefix-map`.
    MappedPaths,
    /// Every path as the command spells it.
    Paths,
    /// The working folder and the absolute paths too.
    Place,
}

impl Dependence {
    pub const ALL: [Self; 6] = [
        Self::Nothing,
        Self::SourcePath,
        Self::TextPaths,
        Self::MappedPaths,
        Self::Paths,
        Self::Place,
    ];
}

/// The value of a word in `Command::paths`.
fn folder_of(word: &OsStr) -> &Path {
    let value = ["-I", "-J", "-module-dir", "-module"]
        .iter()
        .find_map(|option| words::strip_prefix(word, option));
    value.unwrap_or(word).as_ref()
}

impl Action {
    /// Whether this word of `Command::paths` can decide how the path of the source or an include is spelled.
    pub(super) fn leads_to_a_text(&self, word: &OsStr) -> bool {
        let folder = paths::absolute(&self.place.working_folder, folder_of(word));
        folder_of(word) == word || self.texts.iter().any(|text| text.0.starts_with(&folder))
    }

    /// `quotes_paths` tells whether the source can put a file's path into a constant, of which
    /// the object may keep only a part. Where a path could be hidden, it is taken to be there.
    pub fn dependence(&self, entry: &Entry, quotes_paths: bool) -> Dependence {
        let modules = entry.modules.iter().flat_map(|files| files.values());
        let outputs: Vec<_> = [&entry.object, &entry.stdout, &entry.stderr]
            .into_iter()
            .chain(modules)
            .chain(&entry.side_files)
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
            && !has_flag(Property::HidesPaths.flags())
            && !holds(b".gnu.offload_lto")
            && (!has_debug_information
                || holds(b"GNU Fortran")
                || holds(b"flang version")
                || holds(b"Intel(R) Fortran"));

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
        if !entry.side_files.is_empty() {
            return Dependence::Paths;
        }
        let shows = |word: &OsStr| {
            let folder = folder_of(word).as_os_str().as_bytes();
            let is_in = |bytes: &&Vec<u8>| {
                memmem::find_iter(bytes, folder).any(|at| {
                    let continues_a_name = matches!(bytes[..at], [.., b'a'..=b'z' | b'/' | b'_']);
                    !continues_a_name
                        && bytes
                            .get(at + folder.len())
                            .is_none_or(|next| b"\0/ ".contains(next))
                })
            };
            outputs.iter().any(is_in)
        };
        let mut other_folders = self
            .command
            .paths
            .iter()
            .filter(|(_, word)| !self.leads_to_a_text(word));
        if has_debug_information || includes_show || self.command.paths.iter().any(names_a_folder) {
            let maps = &self.command.prefix_maps;
            let is_mapped_away = !maps.is_empty()
                && !has_messages
                && !quotes_paths
                && !maps.iter().any(|(old, _)| holds(old.as_bytes()));
            return if is_mapped_away {
                Dependence::MappedPaths
            } else if !other_folders.any(|path| shows(&path.1) || names_a_folder(path)) {
                Dependence::TextPaths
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
        assert_eq!(of("", "In file 'inc/i.inc'"), TextPaths);
        assert_eq!(
            of("-g -ffile-prefix-map=/co=.", "GNU Fortran ./src/a.f90"),
            MappedPaths
        );
        assert_eq!(
            of("-g -ffile-prefix-map=/co=.", "GNU Fortran /co/src/a.f90"),
            TextPaths
        );
        assert_eq!(of("-g", "GNU Fortran /co/build"), Place);
        assert_eq!(of("-g", "compressed"), Place);
        assert_eq!(of("-flto", ""), Place);
    }
}
