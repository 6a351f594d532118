//! The files and folders that a scan depends on.

use fortmod_scanner::{
    Digest, Result,
    files::Stamp,
    modules::graph::{Graph, Origin, Unit, UnitId},
    source::SourceScan,
};
use rustc_hash::FxHashMap;
use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    hash::Hash,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, PoisonError, RwLock},
};

/// Works out each answer once, so keep it only as long as the folders stand still.
#[derive(Default)]
pub struct ScanInputs {
    /// By a digest of the context, the source's folder and the includes.
    shared: Memo<Digest, Arc<SharedInputs>>,
    stamps: Memo<OsString, Option<(Stamp, bool)>>,
}

/// What the sources of one folder that include the same files have in common.
#[derive(Default)]
pub(super) struct SharedInputs {
    includes: Vec<PathBuf>,
    /// The folders in which a new file could replace an include.
    folders: Vec<PathBuf>,
    stamps: OnceLock<Option<Digest>>,
}

struct Memo<K, V>(RwLock<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let known = self
            .0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&key)
            .cloned();
        known.unwrap_or_else(|| {
            let value = make();
            let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
            all.entry(key).or_insert(value).clone()
        })
    }
}

impl ScanInputs {
    /// The source, the files that its scans read, and the folders where those were looked for.
    pub fn of(&self, unit: &Unit) -> Vec<PathBuf> {
        let shared = self.besides_source(unit, &unit.scans);
        let all = [&unit.source]
            .into_iter()
            .chain(&shared.includes)
            .chain(&shared.folders);
        all.cloned().collect()
    }

    /// The folders in which a new file would take the place of an include of these units, or of a module
    /// from outside the build.
    pub fn searched(
        &self,
        graph: &Graph,
        ids: impl Iterator<Item = UnitId>,
    ) -> Result<BTreeSet<PathBuf>> {
        let (mut folders, mut seen, mut searches) =
            (BTreeSet::new(), HashSet::new(), HashSet::new());
        for id in ids {
            let unit = &graph.units[id];
            let shared = self.besides_source(unit, &unit.scans);
            if seen.insert(Arc::as_ptr(&shared)) {
                folders.extend(shared.folders.iter().cloned());
            }
            for edge in graph.edges[id]
                .iter()
                .filter(|edge| edge.origin.provider().is_none())
            {
                let is_found = matches!(edge.origin, Origin::Outside(_));
                if searches.insert((unit.search_key(edge.target()), is_found)) {
                    for folder in graph.outside_search_path(unit, edge.target())?.folders {
                        let of_target = is_found.then(|| folder.join(&graph.target(id, edge).name));
                        folders.extend(
                            of_target
                                .into_iter()
                                .chain([folder])
                                .filter_map(|it| self.nearest_folder(it))
                                .map(PathBuf::from),
                        );
                    }
                }
            }
        }
        Ok(folders)
    }

    /// The closest folder that exists gets a new date when the next step of the path appears.
    fn nearest_folder(&self, path: PathBuf) -> Option<OsString> {
        let is_folder = |path: &&Path| self.stamp(path).is_some_and(|(_, is_folder)| is_folder);
        let mut ancestors = path.components().as_path().ancestors();
        ancestors.find(is_folder).map(OsString::from)
    }

    pub(super) fn besides_source(
        &self,
        unit: &Unit,
        scans: &[Arc<SourceScan>],
    ) -> Arc<SharedInputs> {
        let includes = || scans.iter().flat_map(|scan| &scan.includes);
        let names: Vec<_> = includes().map(|path| path.as_os_str()).collect();
        let folder = (!names.is_empty()).then(|| unit.source.parent()).flatten();
        let key = Digest::of_value(&(
            Arc::as_ptr(&unit.context),
            folder.map(Path::as_os_str),
            &names,
        ));
        self.shared.get(key, || {
            let includes = Vec::from_iter(BTreeSet::from_iter(includes().cloned()));
            let folders = folder
                .map(|_| self.searched_folders(unit, &includes))
                .unwrap_or_default();
            Arc::new(SharedInputs {
                includes,
                folders,
                stamps: OnceLock::new(),
            })
        })
    }

    /// A digest of the stamps. None if a file has gone, or is not settled.
    pub(super) fn stamps(&self, shared: &SharedInputs, started: i64) -> Option<Digest> {
        *shared.stamps.get_or_init(|| {
            let settled = |path: &PathBuf| {
                self.stamp(path)
                    .filter(|(stamp, _)| stamp.is_settled(started))
            };
            let paths = shared.includes.iter().chain(&shared.folders);
            let stamps = paths.map(|path| Some((path.as_os_str(), settled(path)?)));
            Some(Digest::of_value(&stamps.collect::<Option<Vec<_>>>()?))
        })
    }

    /// With whether it is a folder.
    fn stamp(&self, path: &Path) -> Option<(Stamp, bool)> {
        self.stamps.get(path.into(), || {
            Stamp::of(path).map(|stamp| (stamp, path.is_dir()))
        })
    }

    fn searched_folders(&self, unit: &Unit, includes: &[PathBuf]) -> Vec<PathBuf> {
        let mut folders = BTreeSet::from_iter(unit.context.scanner.include_folders());
        let files = includes.iter().chain([&unit.source]);
        folders.extend(files.filter_map(|path| path.parent()).map(PathBuf::from));
        // `#include "sub/x.h"` is looked for in `sub` of each folder.
        let mut subfolders = BTreeSet::from([Path::new("")]);
        for path in includes {
            let bases = path
                .ancestors()
                .skip(1)
                .filter(|base| folders.contains(*base));
            subfolders.extend(bases.filter_map(|base| path.strip_prefix(base).ok()?.parent()));
        }
        let searched = folders
            .iter()
            .flat_map(|folder| subfolders.iter().map(|below| folder.join(below)));
        BTreeSet::from_iter(searched.filter_map(|path| self.nearest_folder(path)))
            .into_iter()
            .map(PathBuf::from)
            .collect()
    }
}
