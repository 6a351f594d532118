//! A folder of compile results that many builds may share.
//!
//! Entries appear by rename and carry a checksum, so readers need no lock. Whatever goes wrong
//! here is a miss.

mod entry;

pub use entry::Entry;

use fortmod_scanner::{Diagnostic, Digest, Result, files};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// Another format gets another folder beside this one.
const FORMAT_FOLDER: &str = "fortmod-v1";
const NOTE: &str = "note";
const DEFAULT_LIMIT: u64 = 5_000_000_000;
/// Updates of the tally can be lost, so the entries are measured again after this many stores.
const STORES_BETWEEN_RECOUNTS: u64 = 1000;
/// A temporary file this old belongs to a writer that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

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

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    hits: u64,
    misses: u64,
    bytes: u64,
    stores: u64,
}

pub struct Statistics {
    pub entries: usize,
    pub bytes: u64,
    pub limit: u64,
    pub hits: u64,
    pub misses: u64,
}

struct Stored {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl Cache {
    /// Takes its limit from FORTMOD_CACHE_SIZE. Creates nothing.
    pub fn new(folder: &Path) -> Result<Self> {
        let limit = match std::env::var("FORTMOD_CACHE_SIZE")
            .ok()
            .filter(|text| !text.trim().is_empty())
        {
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
        Ok(Self {
            folder: folder.join(FORMAT_FOLDER),
            limit,
        })
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(format!("{key:.2}/{key}"))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Option<()> {
        (bytes.len() as u64 <= self.limit).then(|| files::write_atomically(path, bytes).ok())??;
        self.with_tally(|tally| {
            tally.bytes = tally.bytes.saturating_add(bytes.len() as u64);
            if tally.bytes > self.limit || tally.stores % STORES_BETWEEN_RECOUNTS == 0 {
                tally.bytes = self.evict();
            }
            tally.stores = tally.stores.wrapping_add(1);
        })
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
        let stored = self.stored();
        let Tally { hits, misses, .. } =
            serde_json::from_slice(&fs::read(self.folder.join("tally")).unwrap_or_default())
                .unwrap_or_default();
        Statistics {
            entries: stored
                .iter()
                .filter(|file| file.path.extension().is_none())
                .count(),
            bytes: stored.iter().map(|entry| entry.bytes).sum(),
            limit: self.limit,
            hits,
            misses,
        }
    }

    /// Removes the entries and the counts, and nothing else.
    pub fn clear(&self) -> Result<()> {
        self.stored()
            .iter()
            .try_for_each(|entry| files::remove(&entry.path))?;
        files::remove(&self.folder.join("tally"))
    }

    /// Past the limit, removes the entries used longest ago, with a tenth to spare. Returns the size.
    fn evict(&self) -> u64 {
        let mut stored = self.stored();
        let mut total: u64 = stored.iter().map(|entry| entry.bytes).sum();
        let goal = if total > self.limit {
            self.limit / 10 * 9
        } else {
            total
        };
        stored.sort_by_key(|entry| entry.used);
        for entry in stored {
            if total > goal && files::remove(&entry.path).is_ok() {
                total -= entry.bytes;
            }
        }
        total
    }

    fn stored(&self) -> Vec<Stored> {
        let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let describe = |file: fs::DirEntry| {
            let (name, metadata) = (file.file_name().into_string().ok()?, file.metadata().ok()?);
            let used = metadata.modified().ok()?;
            let key = name
                .strip_suffix(NOTE)
                .and_then(|key| key.strip_suffix('.'))
                .unwrap_or(&name);
            let is_entry = key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_abandoned = name.starts_with(files::Draft::PREFIX)
                && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
            (is_entry || is_abandoned).then(|| Stored {
                used,
                bytes: metadata.len(),
                path: file.path(),
            })
        };
        list(&self.folder)
            .flat_map(|bucket| list(&bucket.path()))
            .filter_map(describe)
            .collect()
    }

    /// A damaged tally starts again from zero, which makes the next store measure the folder.
    fn with_tally(&self, change: impl FnOnce(&mut Tally)) -> Option<()> {
        files::update_state(&self.folder.join("tally"), change)
    }
}

impl Store for Cache {
    fn fetch(&self, keys: &[Digest]) -> Option<Entry> {
        keys.iter().find_map(|key| {
            let path = self.path(*key);
            let entry = Entry::from_bytes(*key, &fs::read(&path).ok()?)?;
            // Its date is the time of its last use, by which entries are evicted.
            drop(File::open(&path).and_then(|file| file.set_modified(SystemTime::now())));
            Some(entry)
        })
    }

    fn keep(&self, key: Digest, entry: &Entry) {
        self.write(&self.path(key), &entry.to_bytes(key));
    }

    fn count(&self, is_hit: bool) {
        self.with_tally(|tally| {
            let counter = if is_hit {
                &mut tally.hits
            } else {
                &mut tally.misses
            };
            *counter = counter.saturating_add(1);
        });
    }
}
