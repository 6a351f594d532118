//! Which objects write each module file. CMake scans target by target, so only this shows that
//! two targets write the same one.

use crate::{
    VERSION,
    tree::{Tree, configuration},
    unit::{Scans, Unit},
};
use fortmod_scanner::Digest;
use fortmod_scanner::{Diagnostic, Location, Result, files, paths};
use serde::{Deserialize, Serialize};
use std::{
    fs,
    path::{Path, PathBuf},
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub file: PathBuf,
    /// Ninja lets only one of them declare the file: the first.
    pub objects: Vec<PathBuf>,
}

/// The claims of one configuration.
pub struct Claims<'a> {
    tree: &'a Tree,
    configuration: String,
}

impl<'a> Claims<'a> {
    pub fn new(tree: &'a Tree, support: &Path) -> Self {
        Self {
            tree,
            configuration: configuration(support),
        }
    }

    /// Keeps other scans out until the result is dropped. Not every file system locks.
    pub fn lock(&self) -> Option<fs::File> {
        let folder = fs::File::open(self.tree.state("")).ok()?;
        folder.lock().ok().map(|()| folder)
    }

    fn path(&self, file: &Path) -> Result<PathBuf> {
        let name = Digest::of_json(&(&self.configuration, file))?;
        Ok(self.tree.state("claims").join(name.to_string()))
    }

    /// The objects that claim the file of this name in `folder`.
    pub fn of(&self, folder: &Path, name: &str) -> Vec<PathBuf> {
        let path = self.path(&paths::real(folder).join(name));
        let claim = path
            .ok()
            .and_then(|path| files::load_state::<Claim>(&path, VERSION));
        claim.unwrap_or_default().objects
    }

    pub fn set(&self, folder: &Path, name: &str, objects: Vec<PathBuf>) -> Result<()> {
        let file = paths::real(folder).join(name);
        Claim {
            file: file.clone(),
            objects,
        }
        .save(&self.path(&file)?)
    }

    /// Whether any file has ever had two writers.
    pub fn any_shared(&self) -> bool {
        self.tree.state("shared").exists()
    }

    /// Enters `unit` as a writer of the file `name`, and returns all its writers.
    pub fn add(
        &self,
        scans: &Scans,
        unit: &Unit,
        name: &str,
        at: &Location,
    ) -> Result<Vec<PathBuf>> {
        let own = &unit.compile.object;
        let before = self.of(&unit.module_folder, name);
        let mut objects = Vec::new();
        for object in &before {
            if object == own || self.still_writes(scans, object, unit, name, at)? {
                objects.push(object.clone());
            }
        }
        if !objects.contains(own) {
            objects.push(own.clone());
        }
        if objects != before {
            if objects.len() > 1 {
                files::write_if_changed(&self.tree.state("shared"), b"")?;
            }
            self.set(&unit.module_folder, name, objects.clone())?;
        }
        Ok(objects)
    }

    /// The rival's own scan may be yet to come, so its source is asked, not its last result.
    fn still_writes(
        &self,
        scans: &Scans,
        rival: &Path,
        unit: &Unit,
        name: &str,
        at: &Location,
    ) -> Result<bool> {
        let Some(Ok(other)) = self.tree.compiles()?.get(rival).map(|c| scans.unit(c)) else {
            return Ok(false);
        };
        let Some(other_at) = other.provides().remove(name) else {
            return Ok(false);
        };
        if other.module_folder != unit.module_folder {
            return Ok(false);
        } else if paths::same_file(&other.compile.source, &unit.compile.source) {
            return Ok(true);
        }
        let label = |object| self.target_name(object).map(|n| format!("in target {n}"));
        Err(Diagnostic::fault(format!(
            "two sources would write {}",
            unit.module_folder.join(name).display()
        ))
        .at(other_at.clone(), label(rival)?)
        .at(at.clone(), label(&unit.compile.object)?)
        .help("rename one module, or give each target a Fortran_MODULE_DIRECTORY of its own"))
    }

    pub fn target_name(&self, object: &Path) -> Result<String> {
        let target = self.tree.target_of(object)?;
        Ok(target.map_or_else(|| self.tree.name_of(object), |target| target.name.clone()))
    }
}

impl Claim {
    /// Those of every configuration, each with the file that holds it.
    pub fn all(tree: &Tree) -> Vec<(PathBuf, Claim)> {
        let entries = fs::read_dir(tree.state("claims")).into_iter().flatten();
        let load = |path: PathBuf| Some((path.clone(), files::load_state(&path, VERSION)?));
        entries.flatten().filter_map(|e| load(e.path())).collect()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        if self.objects.is_empty() {
            files::remove(path)
        } else {
            files::save_state(path, VERSION, self)
        }
    }
}
