//! The folder in which a build folder keeps fortmod's state.

use fortmod_project::settings::{STATE_FOLDER, Settings};
use fortmod_scanner::{Diagnostic, Result, files};
use serde::{Serialize, de::DeserializeOwned};
use std::{fs, path::Path, time::Duration, time::SystemTime};

/// None when the file is missing or damaged. The version of its format is part of its name.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(&fs::read(path).ok()?).ok()
}

pub fn save(path: &Path, contents: &impl Serialize) -> Result<()> {
    let bytes = postcard::to_stdvec(contents).map_err(std::io::Error::other);
    files::write_atomically(path, &bytes.map_err(Diagnostic::io("write", path))?)
}

/// It is kept in the state folder, as a new date of the build folder can make Ninja regenerate.
pub fn draft(settings: &Settings, path: &Path) -> Result<files::Draft> {
    files::Draft::new(path, &settings.build.join(STATE_FOLDER))
}

/// Waits until no other fortmod writes this folder's rules, where the file system can lock. Then
/// removes the temporary files of one that was killed. The turn lasts as long as the result.
pub fn take_turn(settings: &Settings) -> files::Lock {
    let folder = settings.build.join(STATE_FOLDER);
    let turn = files::Lock::exclusive(&folder);
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random_part = |prefix| name.to_str()?.strip_prefix(prefix);
        let mut parts = [files::Draft::PREFIX, ".tmp"]
            .into_iter()
            .filter_map(random_part);
        if parts.any(|part| part.len() == 6) {
            drop(fs::remove_file(entry.path()));
        }
    }
    turn
}

/// The time by the clock of the build folder's file system, also in the form that stamps have.
pub fn now(settings: &Settings) -> Result<(SystemTime, i64)> {
    let (time, stamp) = files::now_beside(&Settings::path(&settings.build))?;
    Ok((time, stamp.changed))
}

/// As `now`, after the clock has had a moment to move on from the saving of the settings. Files
/// from the same tick as the start cannot be told from those written afterwards.
pub fn start(settings: &Settings) -> Result<(SystemTime, i64)> {
    let saved = files::Stamp::of(&Settings::path(&settings.build)).map(|stamp| stamp.changed);
    if saved >= Some(now(settings)?.1) {
        std::thread::sleep(Duration::from_millis(10));
    }
    now(settings)
}
