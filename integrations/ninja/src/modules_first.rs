//! Whether to write each file's modules in a quick step of their own, before its object.

use fortmod_project::{project::Project, settings::ModulesFirst};
use fortmod_scanner::{IndexVec, modules::graph::UnitId};

/// The front end's share of a compile, as measured on tblite with gfortran -O3.
const FRONT_END_SHARE: f64 = 0.13;
/// Costs are in bytes of source. This one is for starting a compiler.
const START_COST: f64 = 2_000.0;
/// About a second. A smaller gain is within the error of the estimate.
const SMALLEST_GAIN: f64 = 50_000.0;

/// An earlier automatic choice stays, because changing it would rebuild everything.
pub fn choose(project: &Project, earlier: Option<bool>) -> bool {
    let can_split = project.family.conventions().syntax_only_flag.is_some();
    can_split
        && match project.settings.modules_first {
            ModulesFirst::Always => true,
            ModulesFirst::Never => false,
            ModulesFirst::Auto => earlier.unwrap_or_else(|| pays(project)),
        }
}

/// A build takes as long as its critical path, or as its work shared among the cores.
fn pays(project: &Project) -> bool {
    let graph = &project.graph;
    let (mut work, mut extra_work, mut path, mut split_path) = (0.0, 0.0, 0.0_f64, 0.0_f64);
    // When each unit's modules are ready, in one pass and with modules first.
    let mut ready = IndexVec::<UnitId, _>::from_vec(vec![(0.0_f64, 0.0_f64); graph.units.len()]);
    for &id in &graph.order {
        let unit = &graph.units[id];
        let size = unit.source.metadata().map_or(0.0, |file| file.len() as f64);
        let whole = START_COST + size;
        let front_end = if unit.scans[0].provides.is_empty() {
            0.0
        } else {
            START_COST + size * FRONT_END_SHARE
        };
        let start = graph.dependencies(id).fold((0.0, 0.0), |(a, b), other| {
            (ready[other].0.max(a), ready[other].1.max(b))
        });
        ready[id] = (start.0 + whole, start.1 + front_end);
        (work, extra_work) = (work + whole, extra_work + front_end);
        (path, split_path) = (path.max(ready[id].0), split_path.max(ready[id].1 + whole));
    }
    let cores = project.settings.cores.max(1) as f64;
    let (plain, split) = (
        path.max(work / cores),
        split_path.max((work + extra_work) / cores),
    );
    split < 0.9 * plain && plain - split > SMALLEST_GAIN
}
