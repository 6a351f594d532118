//! A folder of compile results that many builds may share.
//!
//! Entries appear by rename and carry a checksum, so readers need no lock. Whatever goes wrong
//! here is a miss.

mod contents;
mod entry;

pub use entry::Entry;

use contents::{NOTE, Stored};
use fortmod_scanner::{
    Diagnostic, Digest, Result,
    environment::{user_cache_folder, variable},
    files,
};
use serde::{Deserialize, Serialize};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

/// Holds the entries of every format so far. One that cannot be read is a miss, and is evicted in its turn.
const ENTRY_FOLDER: &str = "fortmod-v1";
const DEFAULT_LIMIT: u64 = 1_000_000_000;
const DEFAULT_LIMIT_IF_NAMED: u64 = 5_000_000_000;
/// Clusters limit the number of files too. Each gigabyte of the limit allows 20,000.
const BYTES_PER_FILE: u64 = 50_000;
const FEWEST_FILES: u64 = 1000;
/// Updates of the tally can be lost, so the folder is measured again after this many stores.
const STORES_BETWEEN_RECOUNTS: u64 = 1000;

/// Somewhere to keep results. A store never fails: whatever goes wrong is a miss.
pub trait Store: Send + Sync {
    /// The entry under any of these keys.
    fn fetch(&self, keys: &[Digest]) -> Option<Entry>;

    fn keep(&self, key: Digest, entry: &Entry);

    fn count(&self, is_hit: bool);

    /// Ends a compile's use of the store, and returns the warnings that are due.
    fn finish(&self) -> Vec<Diagnostic> {
        Vec::new()
    }
}

pub struct Cache {
    /// As the user knows it.
    pub root: PathBuf,
    /// True for fortmod's folder in the user's cache, where the limit also covers what else it keeps.
    pub is_default: bool,
    limit: u64,
    /// Added to the folder's tally in one step at the end, as each lock costs a round trip on NFS.
    pending: Mutex<Tally>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Tally {
    hits: u64,
    misses: u64,
    bytes: u64,
    files: u64,
    stores: u64,
}

pub struct Statistics {
    pub entries: usize,
    pub bytes: u64,
    pub limit: u64,
    pub hits: u64,
    pub misses: u64,
}

impl Cache {
    /// In the `named` folder, or else in the user's. None if the user has none. The limit comes from
    /// FORTMOD_CACHE_SIZE.
    pub fn open(named: Option<&Path>) -> Result<Option<Self>> {
        let limit = match variable("FORTMOD_CACHE_SIZE") {
            None if named.is_some() => DEFAULT_LIMIT_IF_NAMED,
            None => DEFAULT_LIMIT,
            Some(text) => text
                .trim()
                .parse::<bytesize::ByteSize>()
                .map(|size| size.0)
                .map_err(|_| {
                    Diagnostic::unable(format!(
                        "FORTMOD_CACHE_SIZE holds `{text}`, which is no size"
                    ))
                    .help("write it like 500M or 5G")
                })?,
        };
        Ok(named
            .map(PathBuf::from)
            .or_else(user_cache_folder)
            .map(|root| Self {
                root,
                is_default: named.is_none(),
                limit,
                pending: Mutex::default(),
            }))
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(ENTRY_FOLDER).join(name)
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.file(format!("{key:.2}/{key}"))
    }

    fn add(&self, change: impl FnOnce(&mut Tally)) {
        change(&mut self.pending.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Whoever may write to the root may do so below it too, whatever the umask of the first user.
    fn share(&self, file: &Path) -> Option<()> {
        let root = (!self.is_default).then(|| self.root.metadata().ok())??;
        let mode = Some(root.permissions().mode() & 0o2777).filter(|mode| mode & 0o022 != 0)?;
        for path in file.ancestors().take_while(|path| *path != self.root) {
            let mode = if path == file { mode & 0o666 } else { mode };
            drop(fs::set_permissions(path, fs::Permissions::from_mode(mode)));
        }
        Some(())
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Option<()> {
        (bytes.len() as u64 <= self.limit).then(|| files::write_atomically(path, bytes).ok())??;
        self.share(path);
        self.add(|tally| {
            tally.bytes += bytes.len() as u64;
            tally.files += 1;
            tally.stores = 1;
        });
        Some(())
    }

    /// A note says what the entry under `key` was made from, so that a miss can be explained.
    pub fn keep_note(&self, name: Digest, key: Digest, note: &[u8]) -> Option<()> {
        self.path(key)
            .exists()
            .then(|| self.write(&self.path(name).with_extension(NOTE), note))?
    }

    pub fn note(&self, name: Digest) -> Option<Vec<u8>> {
        fs::read(self.path(name).with_extension(NOTE)).ok()
    }

    pub fn statistics(&self) -> Statistics {
        let tally = fs::read(self.file("tally")).unwrap_or_default();
        let Tally { hits, misses, .. } = serde_json::from_slice(&tally).unwrap_or_default();
        let stored = self.stored();
        let is_entry = |file: &&Stored| {
            file.path.starts_with(self.file("")) && file.path.extension().is_none()
        };
        Statistics {
            entries: stored.iter().filter(is_entry).count(),
            bytes: stored.iter().map(|file| file.bytes).sum(),
            limit: self.limit,
            hits,
            misses,
        }
    }

    /// Removes the entries and the counts, and nothing else.
    pub fn clear(&self) -> Result<()> {
        contents::entries(&self.file(""))
            .iter()
            .try_for_each(|entry| files::remove(&entry.path))?;
        self.reset_counts()
    }

    /// The next store measures the folder again.
    pub fn reset_counts(&self) -> Result<()> {
        let tally = self.file("tally");
        if tally.exists() {
            files::remove(&tally)?;
        }
        Ok(())
    }

    fn stored(&self) -> Vec<Stored> {
        let mut stored = contents::entries(&self.file(""));
        if self.is_default {
            stored.extend(contents::memories(&self.root));
        }
        stored
    }

    fn file_limit(&self) -> u64 {
        (self.limit / BYTES_PER_FILE).max(FEWEST_FILES)
    }

    /// Past a limit, removes the files used longest ago, with a tenth to spare. Returns the bytes and
    /// files that are left.
    fn evict(&self) -> (u64, u64) {
        let mut stored = self.stored();
        let (mut bytes, mut count) = (
            stored.iter().map(|file| file.bytes).sum(),
            stored.len() as u64,
        );
        let goal = |now, limit: u64| if now > limit { limit / 10 * 9 } else { now };
        let (most_bytes, most_files) = (goal(bytes, self.limit), goal(count, self.file_limit()));
        stored.sort_by_key(|file| file.used);
        for file in stored.iter().filter(|file| file.can_go) {
            if (bytes > most_bytes || count > most_files) && files::remove(&file.path).is_ok() {
                (bytes, count) = (bytes - file.bytes, count - 1);
            }
        }
        (bytes, count)
    }
}

impl Drop for Cache {
    /// A damaged tally starts again from zero, which makes the next store measure the folder.
    fn drop(&mut self) {
        let own = std::mem::take(
            self.pending
                .get_mut()
                .unwrap_or_else(PoisonError::into_inner),
        );
        if own == Tally::default() {
            return;
        }
        files::update_state(&self.file("tally"), |tally: &mut Tally| {
            if *tally == Tally::default() {
                self.share(&self.file("tally"));
            }
            tally.hits = tally.hits.saturating_add(own.hits);
            tally.misses = tally.misses.saturating_add(own.misses);
            tally.bytes = tally.bytes.saturating_add(own.bytes);
            tally.files = tally.files.saturating_add(own.files);
            let is_full = tally.bytes > self.limit || tally.files > self.file_limit();
            if own.stores > 0 && (is_full || tally.stores.is_multiple_of(STORES_BETWEEN_RECOUNTS)) {
                (tally.bytes, tally.files) = self.evict();
            }
            tally.stores = tally.stores.wrapping_add(own.stores);
        });
    }
}

impl Store for Cache {
    fn fetch(&self, keys: &[Digest]) -> Option<Entry> {
        keys.iter().find_map(|key| {
            let path = self.path(*key);
            let entry = Entry::from_bytes(*key, &files::read(&path).ok()?)?;
            // Its date is the time of its last use, by which entries are evicted.
            drop(files::touch(&path));
            Some(entry)
        })
    }

    fn keep(&self, key: Digest, entry: &Entry) {
        self.write(&self.path(key), &entry.to_bytes(key));
    }

    fn count(&self, is_hit: bool) {
        self.add(|tally| {
            *(if is_hit {
                &mut tally.hits
            } else {
                &mut tally.misses
            }) += 1
        });
    }
}
