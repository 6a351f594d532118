//! CMake's collator looks only at the modules of linked targets, and before CMake 3.27 not at all
//! of those. Here it is shown every target whose collator runs before it. Only the manifest knows,
//! after all generator expressions, which those are.

use super::modules_first::{TARGET_ENDING, names_folder};
use crate::tree::{NINJA_INFO, target_name, unreadable};
use fortmod_ninja::reader::{EdgeId, Manifest};
use fortmod_scanner::{Result, files, paths};
use serde_json::Value;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

/// The collators of one configuration, each known by its target's support folder.
pub struct Collators {
    earlier: HashMap<PathBuf, BTreeSet<PathBuf>>,
    /// The links before each that have a PRE_BUILD, PRE_LINK or POST_BUILD command.
    earlier_commands: HashMap<PathBuf, BTreeSet<EdgeId>>,
}

impl Collators {
    pub fn of(manifest: &Manifest, is_in_configuration: impl Fn(&Path) -> bool) -> Self {
        let mut supports = HashMap::new();
        for (id, edge) in manifest.edges.iter().enumerate() {
            let output = edge
                .outputs
                .first()
                .filter(|path| path.ends_with("Fortran.dd"));
            supports.extend(
                output
                    .and_then(|path| path.parent())
                    .map(|support| (id, support)),
            );
        }
        let has_command = |id: EdgeId| {
            let is_command = |name| !matches!(&*manifest.variable(id, name), "" | ":");
            ["PRE_LINK", "POST_BUILD"].into_iter().any(is_command)
        };
        // The collators and such links at or before each edge. Most edges have those of one of their inputs.
        let mut reached: HashMap<EdgeId, Rc<BTreeSet<EdgeId>>> = HashMap::new();
        let mut seen = HashSet::new();
        for id in supports
            .keys()
            .flat_map(|collator| manifest.prerequisites(*collator, &mut seen))
        {
            let edge = &manifest.edges[id];
            let mut own = Rc::<BTreeSet<_>>::default();
            let inputs = edge.inputs.iter().chain(&edge.order_only);
            for other in inputs.filter_map(|path| reached.get(&manifest.producer(path)?)) {
                if Rc::ptr_eq(&own, other) || own.is_superset(other) {
                    continue;
                } else if other.is_superset(&own) {
                    own = other.clone();
                } else {
                    Rc::make_mut(&mut own).extend(other.iter());
                }
            }
            if supports.contains_key(&id) || has_command(id) {
                Rc::make_mut(&mut own).insert(id);
            }
            reached.insert(id, own);
        }
        let (mut earlier, mut earlier_commands) = (HashMap::new(), HashMap::new());
        for (id, &support) in supports
            .iter()
            .filter(|(_, support)| is_in_configuration(support))
        {
            let before = || reached[id].iter().filter(|other| *other != id);
            let collators = before().filter_map(|other| supports.get(other));
            let collators = collators.filter(|other| is_in_configuration(other));
            earlier.insert(support.into(), collators.map(PathBuf::from).collect());
            let commands = before().filter(|other| !supports.contains_key(other));
            earlier_commands.insert(support.into(), commands.copied().collect());
        }
        Self {
            earlier,
            earlier_commands,
        }
    }

    /// The support folders, each after those that it waits for.
    pub fn in_order(&self) -> Vec<&PathBuf> {
        let mut supports = Vec::from_iter(self.earlier.keys());
        supports.sort_by_cached_key(|support| (self.earlier[*support].len(), *support));
        supports
    }

    /// Whether the collator of `pass` comes before that of `support`, and after all that that one
    /// waits for. In place of a target with a pass among `passes`, that pass will do.
    pub fn comes_just_before(
        &self,
        pass: &Path,
        support: &Path,
        passes: &HashMap<PathBuf, PathBuf>,
    ) -> bool {
        let (Some(of_pass), Some(of_target)) = (self.earlier.get(pass), self.earlier.get(support))
        else {
            return false;
        };
        let is_covered = |other: &PathBuf| {
            of_pass.contains(other) || passes.get(other).is_some_and(|own| of_pass.contains(own))
        };
        // A target also waits for the pass of one that has the same sources.
        of_target.contains(pass)
            && of_target
                .iter()
                .all(|other| is_covered(other) || is_pass(other))
    }

    /// Whether the target compiles after a command of a library's, such as one that copies module
    /// files, and its pass does not.
    pub fn overtakes_a_command(&self, pass: &Path, support: &Path) -> bool {
        !self.earlier_commands[support].is_subset(&self.earlier_commands[pass])
    }

    /// `passes` has the support folder of the first pass of each target that has one.
    pub fn show_earlier_targets(&self, passes: &HashMap<PathBuf, PathBuf>) -> Result<()> {
        let owners: HashMap<_, _> = passes.iter().map(|(owner, pass)| (pass, owner)).collect();
        for (support, earlier) in self
            .earlier
            .iter()
            .filter(|(_, earlier)| !earlier.is_empty())
        {
            // The last provider of a name wins. That is to stay a linked one, or the target's own.
            let owner = owners.get(support).copied().unwrap_or(support);
            let linked = linked_folders(&read_info(owner)?);
            let unlinked = self.earlier[owner]
                .iter()
                .filter(|other| !linked.contains(other));
            let targets = unlinked
                .chain(&linked)
                .filter(|other| !is_pass(other))
                .chain([owner]);
            let with_passes = targets
                .flat_map(|target| [Some(target), passes.get(target)])
                .flatten();
            let names = passes.get(owner).map(|pass| names_folder(pass));
            let shown: Vec<_> = with_passes
                .filter(|other| earlier.contains(*other))
                .chain(&names)
                .collect();
            set_linked_folders(support, &shown)?;
        }
        Ok(())
    }
}

fn is_pass(support: &Path) -> bool {
    target_name(support).ends_with(TARGET_ENDING)
}

fn read_info(support: &Path) -> Result<Value> {
    let path = support.join(NINJA_INFO);
    let info = serde_json::from_slice::<Value>(&files::read(&path)?).ok();
    info.filter(Value::is_object)
        .ok_or_else(|| unreadable(&path))
}

fn linked_folders(info: &Value) -> Vec<PathBuf> {
    let linked = info["linked-target-dirs"].as_array().into_iter().flatten();
    linked
        .filter_map(|folder| Some(paths::real(folder.as_str()?.as_ref())))
        .collect()
}

fn set_linked_folders(support: &Path, folders: &[&PathBuf]) -> Result<()> {
    let (path, mut info) = (support.join(NINJA_INFO), read_info(support)?);
    if linked_folders(&info).iter().eq(folders.iter().copied()) {
        return Ok(());
    }
    tracing::debug!("the collator in {} sees {folders:?}", support.display());
    info["linked-target-dirs"] = folders.iter().map(paths::text).collect();
    let modified = path.metadata().and_then(|file| file.modified());
    files::write_atomically(&path, info.to_string().as_bytes())?;
    // Ninja has already noted the old date.
    drop(modified.and_then(|date| fs::File::open(&path)?.set_modified(date)));
    Ok(())
}
