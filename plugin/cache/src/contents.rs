//! Lists the files that count towards a cache's limit.

use fortmod_scanner::files::Draft;
use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

pub const NOTE: &str = "note";
/// A temporary file this old belongs to a writer that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// A running build may need what it has remembered since then.
const IN_USE_FOR: Duration = Duration::from_secs(24 * 3600);
/// In the user's folder: what fortmod finds out again when it is gone. Version 0.1 wrote `tools`.
const MEMORIES: [&str; 4] = ["make", "probes", "records", "tools"];
/// In the user's folder: files that command lines and presets name.
const CMAKE_FILES: &str = "cmake";

pub struct Stored {
    pub used: SystemTime,
    pub bytes: u64,
    pub path: PathBuf,
    pub can_go: bool,
}

fn files_under(folder: &Path) -> Vec<Stored> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() => found.extend(files_under(&entry.path())),
            Ok(metadata) => found.push(Stored {
                used: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
                bytes: metadata.len(),
                path: entry.path(),
                can_go: true,
            }),
            Err(_) => {}
        }
    }
    found
}

impl Stored {
    fn is_older_than(&self, age: Duration) -> bool {
        self.used.elapsed().is_ok_and(|own| own > age)
    }
}

/// The entries and their notes, and no file that another program has put there.
pub fn entries(folder: &Path) -> Vec<Stored> {
    let is_ours = |file: &Stored| {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let key = name
            .strip_suffix(NOTE)
            .and_then(|key| key.strip_suffix('.'))
            .unwrap_or(&name);
        key.parse::<fortmod_scanner::Digest>().is_ok()
            || (name.starts_with(Draft::PREFIX) && file.is_older_than(ABANDONED_AFTER))
    };
    files_under(folder).into_iter().filter(is_ours).collect()
}

/// What else fortmod keeps in the user's cache folder.
pub fn memories(user_folder: &Path) -> Vec<Stored> {
    let mut found = Vec::new();
    for name in MEMORIES.into_iter().chain([CMAKE_FILES]) {
        found.extend(
            files_under(&user_folder.join(name))
                .into_iter()
                .map(|file| Stored {
                    can_go: name != CMAKE_FILES && file.is_older_than(IN_USE_FOR),
                    ..file
                }),
        );
    }
    found
}
