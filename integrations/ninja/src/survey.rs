//! The inputs of a new manifest: how they are now, and how they were at the last generation.

use crate::{
    inputs::{self, Input, Inputs},
    state,
    syntax::Edge,
    watched::Watched,
};
use fortmod_project::settings::Settings;
use fortmod_scanner::{Result, files::Stamp};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

#[derive(Default)]
pub struct Survey {
    /// What is watched, and what the edges read but do not make.
    entries: FxHashMap<OsString, Entry>,
}

struct Entry {
    name: String,
    before: Option<Input>,
    now: Input,
}

/// What has become of an input since some output was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    None,
    Contents,
    /// The contents changed, and Ninja's log may hold a date in the future, which hides that.
    ContentsAfterFutureDate,
}

impl Survey {
    pub fn new(
        settings: &Settings,
        watched: &Watched,
        edges: &[Edge],
        started: i64,
    ) -> Result<Self> {
        let before: FxHashMap<_, _> = inputs::load(settings)
            .unwrap_or_default()
            .into_iter()
            .collect();
        let built: FxHashSet<_> = edges
            .iter()
            .flat_map(|edge| &edge.outputs)
            .map(|path| path.as_os_str())
            .collect();
        let read = edges.iter().flat_map(Edge::all_inputs).map(Path::as_os_str);
        let mut paths: FxHashSet<&OsStr> = read.filter(|path| !built.contains(path)).collect();
        paths.extend(
            watched
                .all
                .iter()
                .filter(|path| **path != settings.build)
                .map(|path| path.as_os_str()),
        );
        let look = |path: &OsStr| {
            let name = settings.name_of(path.as_ref());
            let before = before.get(&name).copied();
            let now = Input::look(path.as_ref(), before.as_ref(), settings, started);
            (path.into(), Entry { name, before, now })
        };
        let mut entries: FxHashMap<OsString, Entry> =
            Vec::from_iter(paths).into_par_iter().map(look).collect();
        let (_, time) = state::now(settings)?;
        for Entry { now, .. } in entries.values_mut() {
            now.is_dated_ahead = now.modified() > Some(time);
        }
        Ok(Self { entries })
    }

    /// None for a file that the build makes.
    pub fn get(&self, path: &Path) -> Option<(&str, Option<Stamp>)> {
        let entry = self.entries.get(path.as_os_str())?;
        Some((&entry.name, entry.now.state.stamp))
    }

    /// Ninja copies such a date into its log, and then overlooks every edit until that time.
    pub fn is_dated_ahead(&self, path: &Path) -> bool {
        let entry = self.entries.get(path.as_os_str());
        entry.is_some_and(|entry| entry.now.is_dated_ahead)
    }

    pub fn has_dates_ahead(&self) -> bool {
        self.entries.values().any(|entry| entry.now.is_dated_ahead)
    }

    /// None if the last generation did not record this input.
    pub fn change(&self, path: &Path) -> Option<Change> {
        let Some(Entry { before, now, .. }) = self.entries.get(path.as_os_str()) else {
            return Some(Change::None);
        };
        before.map(|before| match before.state.contents == now.state.contents {
            true => Change::None,
            false if before.is_dated_ahead => Change::ContentsAfterFutureDate,
            false => Change::Contents,
        })
    }

    /// Adds the build folder, where a stray module file or include may appear, as it is by now.
    pub fn save(self, settings: &Settings, started: i64) -> Result<()> {
        let build = (
            ".".into(),
            Input::look(&settings.build, None, settings, started),
        );
        let entries = self
            .entries
            .into_values()
            .map(|entry| (entry.name, entry.now));
        inputs::save(settings, &Inputs::from_iter(entries.chain([build])))
    }
}
