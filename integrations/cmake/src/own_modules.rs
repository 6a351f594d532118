//! Sees to it that a compile reads the build's own version of each module, with its variants.
//!
//! The file that the compiler finds may be a copy that lacks them, an older release in a folder on
//! the search path, or what another build wrote into a shared module folder.

use crate::{
    corrections::Corrections,
    record::{ScanRecord, kept_file, module_of},
    tree::{Tree, target_name, visible_folders},
    writers::{ModuleWriters, WrittenFile},
};
use fortmod_scanner::{
    Diagnostic, Digest, Location, Result, files::Stamp, listings::Listings, paths,
};
use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    rc::Rc,
};

pub struct OwnModules<'a> {
    writers: ModuleWriters<'a>,
    support: &'a Path,
    visible: OnceCell<Vec<PathBuf>>,
    listings: Listings,
    written: RefCell<BTreeMap<String, Rc<[WrittenFile]>>>,
}

/// One object's version of a module.
struct Provider {
    object: PathBuf,
    record: ScanRecord,
    files: BTreeMap<PathBuf, Digest>,
}

impl Provider {
    fn of(object: &Path, name: &str) -> Option<Self> {
        let record = ScanRecord::load(object)?;
        let mut files = record.published(object);
        files.retain(|file, _| module_of(file) == module_of(name.as_ref()));
        Some(Self {
            object: object.into(),
            record,
            files,
        })
    }

    fn digest(&self, name: &str) -> Option<Digest> {
        self.files
            .get(&self.record.module_folder.join(name))
            .copied()
    }

    fn target(&self) -> String {
        target_name(self.record.linked_object(&self.object))
    }

    fn name_of<'a>(&self, file: &'a Path) -> &'a Path {
        file.strip_prefix(&self.record.module_folder)
            .unwrap_or(file)
    }
}

impl<'a> OwnModules<'a> {
    pub fn new(tree: &'a Tree, support: &'a Path) -> Self {
        Self {
            writers: ModuleWriters::new(tree, support),
            support,
            visible: OnceCell::new(),
            listings: Listings::default(),
            written: RefCell::default(),
        }
    }

    /// The writer in this target, or else in the library that CMake's own rules would prefer.
    fn meant<'b>(&self, objects: impl Iterator<Item = &'b PathBuf> + Clone) -> Option<&'b PathBuf> {
        let in_target = |folder: &Path| objects.clone().find(|object| object.starts_with(folder));
        let visible = || self.visible.get_or_init(|| visible_folders(self.support));
        in_target(self.support).or_else(|| visible().iter().find_map(|folder| in_target(folder)))
    }

    pub fn written(&self, name: &str) -> Rc<[WrittenFile]> {
        let mut known = self.written.borrow_mut();
        known
            .entry(name.into())
            .or_insert_with(|| self.writers.everywhere(name).into())
            .clone()
    }

    /// The file of this name that this target writes, or else one whose modules it sees.
    pub fn meant_file(&self, name: &str) -> Option<PathBuf> {
        let files = Some(self.written(name)).filter(|files| !files.is_empty())?;
        let meant = self.meant(files.iter().flat_map(|file| &file.objects))?;
        Some(
            files
                .iter()
                .find(|file| file.objects.contains(meant))?
                .folder
                .join(name),
        )
    }

    pub fn corrections(&self, user: &ScanRecord) -> Result<Corrections> {
        let mut corrections = Corrections::default();
        let mut pending = Vec::from_iter(user.reads.iter().cloned());
        let mut seen = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let written = self.written(&name);
            let holds = |folder: &PathBuf| {
                !written.is_empty() && self.listings.is_file(folder, name.as_ref())
            };
            let position = user.search_folders.iter().position(holds);
            let Some(position) = position else { continue };
            let folder = &user.search_folders[position];
            let own = written.iter().find(|file| file.folder == *folder);
            match own.or_else(|| {
                written
                    .iter()
                    .find(|file| paths::same_file(&file.folder, folder))
            }) {
                Some(file) => self.check_in_place(user, file, &name, &mut corrections)?,
                None => {
                    let Some(provider) =
                        self.check_elsewhere(user, &written, position, &name, &mut corrections)?
                    else {
                        continue;
                    };
                    // flang also opens the modules that this one needs.
                    pending.extend(
                        provider
                            .record
                            .reads
                            .iter()
                            .filter(|_| user.has_devices)
                            .cloned(),
                    );
                    let files = provider.files.keys();
                    corrections
                        .substitutes
                        .extend(files.map(|file| (provider.name_of(file).into(), file.clone())));
                }
            }
        }
        Ok(corrections)
    }

    /// The compiler finds the file where the build writes it, but something may have replaced it.
    fn check_in_place(
        &self,
        user: &ScanRecord,
        file: &WrittenFile,
        name: &str,
        corrections: &mut Corrections,
    ) -> Result<()> {
        let meant = match &file.objects[..] {
            [only] => Some(only),
            several => self.meant(several.iter()),
        };
        let Some(meant) = meant else { return Ok(()) };
        let inode = |path: &Path| Stamp::of(path).map(|stamp| stamp.inode);
        if inode(&kept_file(meant, name)?) == inode(&file.folder.join(name)) && !user.has_devices {
            return Ok(());
        }
        let Some(provider) = Provider::of(meant, name) else {
            return Ok(());
        };
        for (path, digest) in &provider.files {
            if Digest::of_file(path).is_ok_and(|on_disk| on_disk == *digest) {
                continue;
            }
            let place = Location::new(&user.source, 0);
            let rivals = file.objects.iter().filter(|object| *object != meant);
            let mut rivals = rivals.filter_map(|object| Provider::of(object, name));
            if let Some(rival) =
                rivals.find(|rival| rival.files.get(path).is_some_and(|other| other != digest))
            {
                let (meant, rival) = (provider.target(), rival.target());
                return Err(Diagnostic::fault(format!(
                    "targets {meant} and {rival} compile one source to different versions of {}",
                    path.display()
                ))
                .at(place, format!("needs the version of {meant}"))
                .help("give each target a Fortran_MODULE_DIRECTORY of its own"));
            }
            let message = format!(
                "{} is no longer what target {} wrote",
                path.display(),
                provider.target()
            );
            let kept = kept_file(meant, &paths::text(provider.name_of(path)))?;
            if !Digest::of_file(&kept).is_ok_and(|own| own == *digest) {
                // Without its object, the next build writes the module file again.
                fortmod_scanner::files::remove(meant)?;
                return Err(Diagnostic::fault(message)
                    .at(place, "reads it")
                    .help("build again"));
            }
            corrections.restorations.insert(path.clone(), kept);
            corrections.warnings.push(
                Diagnostic::warning(message)
                    .at(place, "that version was put back for this source")
                    .help("give each build folder and configuration a Fortran_MODULE_DIRECTORY of its own"),
            );
        }
        Ok(())
    }

    /// The compiler finds a file that the build did not write. Returns whose files it is to read.
    fn check_elsewhere(
        &self,
        user: &ScanRecord,
        written: &[WrittenFile],
        position: usize,
        name: &str,
        corrections: &mut Corrections,
    ) -> Result<Option<Provider>> {
        let found = user.search_folders[position].join(name);
        let on_disk = Digest::of_file(&found).ok();
        let objects = written.iter().flat_map(|file| &file.objects);
        let meant = self
            .meant(objects.clone())
            .and_then(|object| Provider::of(object, name));
        let is_original = |provider: &Provider| provider.digest(name) == on_disk;
        let provider = match meant.filter(|provider| provider.digest(name).is_some()) {
            Some(provider) => Some(provider),
            None => objects
                .filter_map(|object| Provider::of(object, name))
                .find(is_original),
        };
        let Some(provider) = provider else {
            return Ok(None);
        };
        let lacks_variants = user.has_devices && provider.files.len() > 1;
        if is_original(&provider) && !lacks_variants {
            return Ok(None);
        }
        let own = provider.record.module_folder.join(name);
        let (target, place) = (provider.target(), Location::new(&user.source, 0));
        let message = format!(
            "{} hides {}, which target {target} writes",
            found.display(),
            own.display()
        );
        if position < user.implicit_folders {
            return Err(Diagnostic::fault(message)
                .at(place, "the compiler looks there before every other folder")
                .help("delete that file, or copy it with its variants"));
        } else if !is_original(&provider) {
            corrections.warnings.push(
                Diagnostic::warning(message)
                    .at(place, "is compiled with the project's own module")
                    .help(
                        "delete that file, or take its folder off the target's include directories",
                    ),
            );
        }
        tracing::debug!("reading {} in place of {}", own.display(), found.display());
        Ok(Some(provider))
    }
}
