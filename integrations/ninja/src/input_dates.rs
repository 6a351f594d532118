//! Lets Ninja notice that an input has got any other date, as from `cp -p` or `rsync -a`.
//!
//! Ninja reruns an edge whose output is older than its input. So a symbolic link to each file lies
//! between two empty files with the date that planning has seen: it is made from one, and the other is
//! made from it. The manifest includes those edges, and planning depends on them.

use fortmod_scanner::{
    Diagnostic, Digest, Result,
    files::{self, Stamp},
    paths, quote,
};
use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

/// As a generator, it needs no entry in Ninja's log, and `ninja -t clean` leaves its outputs.
pub const RULE: &str = "\
rule fortmod_date
  command = :
  description = Noticing a changed file
  generator = 1
";

pub struct InputDates {
    /// Ninja's working folder. Canonical.
    pub top: PathBuf,
    /// Holds the links and the dates. It lies under `top`.
    pub folder: PathBuf,
}

impl InputDates {
    fn name(&self, path: &Path) -> Vec<u8> {
        quote::ninja(path.strip_prefix(&self.top).unwrap_or(path))
    }

    fn edges(&self) -> PathBuf {
        paths::with_ending(&self.folder, ".ninja")
    }

    /// A phony target that is dirty if one of the files has another date.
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
            if unused.remove(OsStr::new(&name)) || link() {
                by_date.entry(stamp.modified).or_default().push(name);
            }
        }
        let folder = String::from_utf8_lossy(&self.name(&self.folder)).into_owned();
        let [mut text, mut starts, mut ends] = [const { String::new() }; 3];
        for (date, links) in by_date {
            let [before, after] = ["before", "after"].map(|side| format!("{date}.{side}"));
            for name in [&before, &after] {
                if !unused.remove(OsStr::new(name)) {
                    // The order keeps a killed run from leaving a file with the wrong date.
                    let draft = self.folder.join("date");
                    fs::write(&draft, b"").map_err(Diagnostic::io("write", &draft))?;
                    files::set_modified(&draft, date)?;
                    files::rename(&draft, &self.folder.join(name))?;
                }
            }
            // Some file systems and archives keep only whole seconds.
            if files::modified(&self.folder.join(&after)) < Some(date) {
                files::set_modified(&self.folder.join(&after), date + 1_000_000_000)?;
            }
            let links = String::from_iter(links.iter().map(|link| format!(" {folder}/{link}")));
            text += &format!(
                "build{links}: fortmod_date {folder}/{before}\nbuild {folder}/{after}: fortmod_date{links}\n"
            );
            starts += &format!(" {folder}/{before}");
            ends += &format!("{folder}/{after} ");
        }
        // Without an edge, a missing file would stop Ninja.
        text.extend((!starts.is_empty()).then(|| format!("build{starts}: phony\n")));
        let target = [
            b"build ",
            &self.name(&self.target())[..],
            b": phony ",
            ends.as_bytes(),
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
