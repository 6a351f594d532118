//! Compares the inputs with what they were when the last build started.

use crate::inputs::{Inputs, is_scratch};
use fortmod_scanner::{
    Diagnostic, Digest, Location,
    files::{FileState, Stamp},
    toolchain::family::is_fortran_source,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, UNIX_EPOCH},
};

/// Some file systems date files to the second, so that a second write can leave the same stamp.
const COARSEST_CLOCK: Duration = Duration::from_millis(1100);
/// Larger files are compilers and libraries, which nobody saves unchanged. Their stamp serves.
const LARGEST_HASHED: u64 = 8 << 20;
/// After this many builds in a row have seen a file written, the builds may be what writes it.
const MOST_REWRITES: u32 = 3;
const MOST_CHANGES: u32 = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Changed,
    Added,
    Removed,
}

#[derive(Default)]
pub struct Changes(pub BTreeMap<PathBuf, Change>);

/// Whether files' contents, or folders' listings, differ from the look before.
#[derive(Default)]
pub struct Differences {
    pub files: bool,
    pub listings: bool,
}

pub struct Tracker {
    /// It comes with the first build, and its removal calls for none, so no listing holds it.
    build_folder: PathBuf,
    files: BTreeMap<PathBuf, TrackedFile>,
    folders: BTreeMap<PathBuf, TrackedFolder>,
    bystanders: BTreeSet<PathBuf>,
    clock: Clock,
}

/// The time by the build folder's clock, as it was at some instant.
struct Clock(i64, Instant);

struct TrackedFile {
    now: FileState,
    built: FileState,
    /// The last build may have read something other than both `built` and `now`.
    was_written_during_build: bool,
    builds_written_in_a_row: u32,
    /// It is rebuilt along with the next change to another file.
    starts_no_build: bool,
}

struct TrackedFolder {
    state: FileState,
    now: BTreeSet<PathBuf>,
    accepted: BTreeSet<PathBuf>,
}

impl Clock {
    /// A file that was last written before this gets a new stamp with any further write.
    fn settled_before(&self) -> i64 {
        self.0 + self.1.elapsed().as_nanos() as i64 - COARSEST_CLOCK.as_nanos() as i64
    }
}

/// NFS answers `stat` from a cache for up to a minute, but asks the server on `open`.
fn get_past_caches(path: &Path) {
    if path.is_file() || path.is_dir() {
        drop(File::open(path));
    }
}

fn look_at_file(path: &Path, before: Option<&FileState>, clock: &Clock) -> FileState {
    FileState::look(path, before, clock.settled_before(), |stamp| {
        let metadata = fs::metadata(path).ok()?;
        // Making a generator executable cures a build.
        let is_executable = metadata.permissions().mode() & 0o100;
        Some(match metadata.is_file() && stamp.size <= LARGEST_HASHED {
            true => Digest::of_value(&(is_executable, Digest::of_file(path).ok())),
            false => Digest::of_value(&(is_executable, identity(Some(stamp)))),
        })
    })
}

/// Brings `entries` up to date, which are those of `before`.
fn look_at_folder(
    path: &Path,
    before: Option<&FileState>,
    clock: &Clock,
    left_out: &Path,
    entries: &mut BTreeSet<PathBuf>,
) -> FileState {
    let state = FileState::look(path, before, clock.settled_before(), |_| {
        *entries = listing(path, left_out);
        (!entries.is_empty()).then(|| Digest::of_value(entries))
    });
    if state.stamp.is_none() {
        entries.clear();
    }
    state
}

fn listing(folder: &Path, left_out: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    paths
        .filter(|path| !is_scratch(path) && path != left_out)
        .collect()
}

/// Without the time of the last `chmod` or new hard link.
fn identity(stamp: Option<Stamp>) -> Option<(i64, u64, u64)> {
    stamp.map(|stamp| (stamp.modified, stamp.size, stamp.inode))
}

fn was_created_since(path: &Path, time: i64) -> bool {
    match fs::symlink_metadata(path).and_then(|metadata| metadata.created()) {
        Ok(created) => created >= UNIX_EPOCH + Duration::from_nanos(time.unsigned_abs()),
        Err(_) => Stamp::of(path).is_some_and(|stamp| stamp.changed >= time),
    }
}

impl TrackedFile {
    fn change(&self) -> Option<Change> {
        match (self.built.contents, self.now.contents) {
            (built, now) if built == now && !self.was_written_during_build => None,
            (_, None) => Some(Change::Removed),
            (None, _) => Some(Change::Added),
            _ => Some(Change::Changed),
        }
    }
}

impl Tracker {
    pub fn new(build_folder: &Path) -> Self {
        Self {
            build_folder: build_folder.into(),
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            bystanders: BTreeSet::new(),
            clock: Clock(0, Instant::now()),
        }
    }

    /// `now` is by the build folder's clock.
    pub fn set_clock(&mut self, now: i64) {
        self.clock = Clock(now, Instant::now());
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.keys()
    }

    pub fn file_count(&self) -> usize {
        self.files
            .values()
            .filter(|file| file.now.contents.is_some())
            .count()
    }

    /// Tracks these inputs and no others. They were worked out from the files as they were at
    /// `since` or later. Returns the files that are new to the tracker.
    pub fn follow(&mut self, inputs: Inputs, since: i64) -> Vec<PathBuf> {
        self.files.retain(|path, _| inputs.files.contains(path));
        self.folders.retain(|path, _| inputs.folders.contains(path));
        let mut learnt = Vec::new();
        for path in inputs.files {
            self.files.entry(path).or_insert_with_key(|path| {
                let now = look_at_file(path, None, &self.clock);
                learnt.extend(now.contents.map(|_| path.clone()));
                TrackedFile {
                    built: now,
                    was_written_during_build: now.stamp.is_some_and(|stamp| stamp.changed >= since),
                    builds_written_in_a_row: 0,
                    starts_no_build: false,
                    now,
                }
            });
        }
        for path in inputs.folders {
            self.folders.entry(path).or_insert_with_key(|path| {
                let mut now = BTreeSet::new();
                let state = look_at_folder(path, None, &self.clock, &self.build_folder, &mut now);
                let mut accepted = now.clone();
                if state.stamp.is_some_and(|stamp| stamp.changed >= since) {
                    accepted.retain(|entry| !was_created_since(entry, since));
                }
                TrackedFolder {
                    state,
                    now,
                    accepted,
                }
            });
        }
        // One that came during the build is still news when its folder's listing is next judged.
        let is_unjudged = |path: &PathBuf| was_created_since(path, since);
        let old = std::mem::take(&mut self.bystanders);
        for path in inputs.bystanders {
            if !old.contains(&path) {
                learnt.push(path.clone());
                if is_unjudged(&path) {
                    continue;
                }
            }
            self.bystanders.insert(path);
        }
        learnt
    }

    /// `reopen` gets past the caches of network file systems.
    pub fn look(&mut self, reopen: bool) -> Differences {
        let mut moved = Differences::default();
        if reopen {
            self.folders()
                .chain(self.files())
                .for_each(|path| get_past_caches(path));
        }
        for (path, TrackedFolder { state, now, .. }) in &mut self.folders {
            let before = *state;
            *state = look_at_folder(path, Some(&before), &self.clock, &self.build_folder, now);
            moved.listings |= state.contents != before.contents;
        }
        for (path, file) in &mut self.files {
            let before = file.now;
            file.now = look_at_file(path, Some(&before), &self.clock);
            if file.now.contents != before.contents {
                (moved.files, file.starts_no_build) = (true, false);
            }
        }
        moved
    }

    /// For the first look after a build. Even a save that changed no byte may have shown the
    /// compiler half a file. Returns warnings about files that would make builds go on for ever.
    pub fn note_writes_during_build(&mut self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (path, file) in &mut self.files {
            file.was_written_during_build |= identity(file.built.stamp) != identity(file.now.stamp);
            let count = &mut file.builds_written_in_a_row;
            *count = if file.was_written_during_build {
                count.saturating_add(1)
            } else {
                0
            };
            let most = if file.built.contents == file.now.contents {
                MOST_REWRITES
            } else {
                MOST_CHANGES
            };
            file.starts_no_build = *count >= most;
            if file.starts_no_build {
                let message = format!(
                    "this input was written during each of the last {count} builds, so fortmod waits for another change"
                );
                warnings.push(Diagnostic::warning(message).at(Location::new(path, 0), "").help(
                    "if the build writes it, declare it as an output; if you did, save a change",
                ));
            }
        }
        warnings
    }

    /// A build starts from what was last seen.
    pub fn accept_all(&mut self) {
        self.accept_listings();
        for file in self.files.values_mut() {
            file.built = file.now;
            file.was_written_during_build = false;
        }
    }

    /// Returns the entries that came and went.
    pub fn accept_listings(&mut self) -> Changes {
        let mut changes = Changes::default();
        for TrackedFolder { now, accepted, .. } in self.folders.values_mut() {
            for path in now.symmetric_difference(accepted) {
                let change = if accepted.contains(path) {
                    Change::Removed
                } else {
                    Change::Added
                };
                changes.0.insert(path.clone(), change);
            }
            accepted.clone_from(now);
        }
        changes
    }

    pub fn changes(&self) -> Changes {
        let change = |(path, file): (&PathBuf, &TrackedFile)| Some((file.change()?, path.clone()));
        let changes = self.files.iter().filter_map(change);
        Changes(changes.map(|(change, path)| (path, change)).collect())
    }

    pub fn calls_for_build(&self) -> bool {
        let calls = |file: &TrackedFile| file.change().is_some() && !file.starts_no_build;
        self.files.values().any(calls)
    }

    pub fn has_changed_listings(&self) -> bool {
        self.folders
            .values()
            .any(|folder| folder.now != folder.accepted)
    }

    /// Whether all that has happened is that one file has new contents, with no sign of more to come.
    pub fn is_plain_save(&self) -> bool {
        let mut changed = self
            .files
            .values()
            .filter(|file| file.change().is_some() && !file.starts_no_build);
        let has_text = |file: &TrackedFile| file.now.stamp.is_some_and(|stamp| stamp.size > 0);
        let has_new_source = |folder: &TrackedFolder| {
            let mut new = folder.now.difference(&folder.accepted);
            new.any(|path| is_fortran_source(path) || path.is_dir())
        };
        changed.next().is_some_and(has_text)
            && changed.next().is_none()
            && !self.folders.values().any(has_new_source)
    }
}

impl Changes {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, later: Self) {
        for (path, change) in later.0 {
            self.0.entry(path).or_insert(change);
        }
    }

    /// Adds those of the `learnt` inputs that have just appeared, by themselves or with a folder.
    /// Returns whether there are any.
    pub fn add_new_inputs(&mut self, learnt: &[PathBuf], listed: &Self) -> bool {
        let appeared = |path: &Path| listed.0.get(path) == Some(&Change::Added);
        let new: Vec<_> = learnt
            .iter()
            .filter(|path| path.ancestors().any(appeared))
            .collect();
        self.0
            .extend(new.iter().map(|path| (path.to_path_buf(), Change::Added)));
        !new.is_empty()
    }
}
