//! Lets Ninja notice an input that is overwritten with an older date, as by `cp -p`.
//!
//! Ninja reruns an edge whose output is older than its input. So a symbolic link to each file is the
//! output of an edge, whose input is an empty file with the date that planning has seen. The manifest
//! includes those edges, and planning depends on them.

use fortmod_scanner::{
    Digest, Result,
    files::{self, Stamp},
    paths, quote,
};
use std::{
    collections::{BTreeMap, HashSet},
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

/// As a generator, it needs no entry in Ninja's log, and `ninja -t clean` leaves its outputs.
pub const RULE: &str = "\
rule fortmod_older
  command = :
  description = A file has been replaced by an older one
  generator = 1
";

pub struct OlderFiles {
    /// Ninja's working folder. Canonical.
    pub top: PathBuf,
    /// Holds the links and the dates. It lies under `top`.
    pub folder: PathBuf,
}

impl OlderFiles {
    fn name(&self, path: &Path) -> Vec<u8> {
        quote::ninja(path.strip_prefix(&self.top).unwrap_or(path))
    }

    fn edges(&self) -> PathBuf {
        paths::with_ending(&self.folder, ".ninja")
    }

    /// A phony target that is dirty if one of the files has become older.
    pub fn target(&self) -> PathBuf {
        paths::with_ending(&self.folder, ".any")
    }

    /// The manifest's line, which comes after `RULE`.
    pub fn include(&self) -> Vec<u8> {
        [b"include ", &self.name(&self.edges())[..], b"\n"].concat()
    }

    pub fn outputs(&self) -> [PathBuf; 2] {
        [self.folder.clone(), self.edges()]
    }

    /// Ninja cannot read a manifest whose include is missing.
    pub fn create(&self) -> Result<()> {
        if self.edges().exists() {
            Ok(())
        } else {
            self.write([])
        }
    }

    /// Ninja has read the last edges already, so these count from its next start.
    pub fn write<'a>(&self, inputs: impl IntoIterator<Item = (&'a Path, Stamp)>) -> Result<()> {
        files::create_folder(&self.folder)?;
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut unused = HashSet::<_>::from_iter(entries.map(|entry| entry.file_name()));
        let (real, mut by_date) = (paths::real(&self.folder), BTreeMap::<_, Vec<_>>::new());
        // Ninja takes a date of zero for a file that is missing.
        for (path, stamp) in inputs.into_iter().filter(|(_, stamp)| stamp.modified > 0) {
            // Each version has a link of its own, as Ninja's log remembers the date of an output.
            let name = format!("{:.16}", Digest::of_value(&(path.as_os_str(), stamp)));
            // A link to a folder could lead other tools in a circle. Some file systems have no links.
            let link = || {
                path.is_file() && symlink(paths::relative(&real, path), real.join(&name)).is_ok()
            };
            if unused.remove(std::ffi::OsStr::new(&name)) || link() {
                by_date.entry(stamp.modified).or_default().push(name);
            }
        }
        let folder = String::from_utf8_lossy(&self.name(&self.folder)).into_owned();
        let (mut text, mut first_links) = (String::new(), String::new());
        for (date, links) in by_date {
            let name = format!("{date}.date");
            if !unused.remove(std::ffi::OsStr::new(&name)) {
                // The order keeps a killed run from leaving a date that is too late.
                let draft = self.folder.join("date");
                files::write_atomically(&draft, b"")?;
                files::set_modified(&draft, date)?;
                files::rename(&draft, &self.folder.join(&name))?;
            }
            let outputs = String::from_iter(links.iter().map(|link| format!(" {folder}/{link}")));
            text += &format!(
                "build{outputs}: fortmod_older {folder}/{name}\nbuild {folder}/{name}: phony\n"
            );
            first_links += &format!("{folder}/{} ", links[0]);
        }
        let target = [
            b"build ",
            &self.name(&self.target())[..],
            b": phony ",
            first_links.as_bytes(),
        ]
        .concat();
        // Without any input, a phony target would always be dirty.
        let parts = [
            text.as_bytes(),
            &target,
            b"|| ",
            &self.name(&self.edges()),
            b"\n",
        ];
        files::write_if_changed(&self.edges(), &parts.concat())?;
        (unused.iter()).try_for_each(|name| files::remove(&self.folder.join(name)))
    }
}
