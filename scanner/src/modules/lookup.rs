//! From a module and a target to the file that serves it, in any layout.

use crate::{
    CompilerArgs, Diagnostic, Family, Layout, Result, Target, TargetFacts, files,
    listings::Listings,
    modules::{
        bundle::Bundle,
        layout::is_target_name,
        pairing::{self, Pairing},
    },
    toolchain::family::{SearchStep, Variants},
};
use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
};

/// The absolute folders in which the compiler looks for module files, in its order.
/// It remembers what they held: to see files that were written since, make a new one.
#[derive(Clone, Debug)]
pub struct SearchPath {
    pub folders: Vec<PathBuf>,
    family: Family,
    listings: Arc<Listings>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The folder of the search path under which it lies.
    pub folder: PathBuf,
    pub path: PathBuf,
    /// `Shared` means the host's file, whichever target asked.
    pub layout: Layout,
}

impl Found {
    /// The module file's bytes, as `target` gets them.
    pub fn read(&self, target: &Target) -> Result<Vec<u8>> {
        if self.layout != Layout::Bundle {
            return files::read(&self.path);
        }
        Bundle::read(&self.path)?
            .variants
            .remove(&target.name)
            .ok_or_else(|| {
                Diagnostic::fault(format!(
                    "{} has no variant for {}",
                    self.path.display(),
                    target.name
                ))
            })
    }
}

impl SearchPath {
    /// `source` is absolute.
    pub fn new(args: &CompilerArgs, facts: &TargetFacts, source: &Path) -> Result<Self> {
        let args = facts.complete(args)?;
        let mut folders: Vec<PathBuf> = Vec::new();
        for step in args.family.conventions().module_search {
            let more = match step {
                SearchStep::WorkingFolder => vec![args.working_folder.clone()],
                SearchStep::SourceFolder => {
                    source.parent().map(PathBuf::from).into_iter().collect()
                }
                SearchStep::Named(option) => args.paths(option),
                SearchStep::ModuleFolder => vec![args.module_folder()],
            };
            for folder in more {
                if !folders.contains(&folder) {
                    folders.push(folder);
                }
            }
        }
        Ok(Self {
            folders,
            family: args.family,
            listings: Arc::default(),
        })
    }

    /// The same path, which lists no folder that another user of `listings` has listed.
    pub fn sharing(self, listings: &Arc<Listings>) -> Self {
        Self {
            listings: listings.clone(),
            ..self
        }
    }

    /// Whether `folder`, on the path or not, holds a file at `path`. Many questions cost one listing.
    pub fn is_file_in(&self, folder: &Path, path: &Path) -> bool {
        self.listings.is_file(folder, path)
    }

    /// The first file that serves `target`, for the module file that the compiler calls `file`.
    pub fn find(&self, file: &str, target: &Target) -> Result<Option<Found>> {
        if self.family.conventions().variants == Variants::WrittenByDriver && !target.is_host() {
            return Ok(self.find_paired(file, target));
        }
        self.candidates(file, target).next().transpose()
    }

    /// The first variant, in any folder, that may belong to the host's file. Else the host's file.
    fn find_paired(&self, file: &str, target: &Target) -> Option<Found> {
        let host = self.named(file, Layout::Shared).next();
        let name = Layout::Driver.artifact(file, target)?;
        let may_belong = |variant: &Found| {
            (host.as_ref())
                .is_none_or(|host| pairing::judge(&host.path, &variant.path) != Pairing::Stray)
        };
        let variant = self.named(&name, Layout::Driver).find(may_belong);
        variant.or(host)
    }

    /// The files of exactly this name, in the order of their folders.
    pub fn named<'a>(&'a self, name: &'a str, layout: Layout) -> impl Iterator<Item = Found> + 'a {
        let holds = move |folder: &&PathBuf| self.listings.is_file(folder, name.as_ref());
        self.folders.iter().filter(holds).map(move |folder| Found {
            folder: folder.clone(),
            path: folder.join(name),
            layout,
        })
    }

    /// The names, in any of the folders, for which `is_wanted` holds. Sorted.
    pub fn names(&self, is_wanted: impl Fn(&OsStr) -> bool) -> Vec<String> {
        let all = (self.folders.iter()).flat_map(|folder| self.listings.names(folder, &is_wanted));
        Vec::from_iter(BTreeSet::from_iter(all.flat_map(OsString::into_string)))
    }

    pub fn candidates<'a>(
        &'a self,
        file: &'a str,
        target: &'a Target,
    ) -> impl Iterator<Item = Result<Found>> + 'a {
        let other_case = self
            .family
            .conventions()
            .reads_either_case
            .then(|| in_other_case(file));
        self.folders.iter().filter_map(move |folder| {
            let mut names = [file].into_iter().chain(other_case.as_deref());
            names.find_map(|name| find_listed(&self.listings, folder, name, target).transpose())
        })
    }

    /// Every device variant of `file` in `folder`, whatever its target: (target name, contents).
    pub fn device_variants_in(&self, folder: &Path, file: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let Some((stem, extension)) = file.rsplit_once('.') else {
            return Ok(Vec::new());
        };
        let may_be_variant = |name: &OsStr| {
            name.to_str()
                .is_some_and(|name| name.starts_with(stem) || is_target_name(name))
        };
        let mut variants = Vec::new();
        for name in self.listings.names(folder, may_be_variant) {
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            let after_stem = name
                .strip_prefix(stem)
                .and_then(|rest| rest.strip_prefix('.'));
            let suffix =
                after_stem.and_then(|rest| rest.strip_suffix(extension)?.strip_suffix('.'));
            if after_stem == Some("modbundle") {
                let bundled = Bundle::read(&path)?.variants;
                variants.extend(bundled.into_iter().filter(|(target, _)| target != "host"));
            } else if let Some(target) = suffix.filter(|name| is_target_name(name)) {
                variants.push((target.into(), files::read(&path)?));
            } else if is_target_name(&name)
                && !name.ends_with(".mod")
                && self.listings.is_file(&path, file.as_ref())
            {
                variants.push((name.into(), files::read(&path.join(file))?));
            }
        }
        variants.sort();
        Ok(variants)
    }
}

/// `NAME.mod` for `name.mod`, and the reverse.
fn in_other_case(file: &str) -> String {
    match file.rsplit_once('.') {
        Some((stem, extension)) if !stem.contains(char::is_uppercase) => {
            format!("{}.{extension}", stem.to_ascii_uppercase())
        }
        _ => file.to_ascii_lowercase(),
    }
}

/// `target`'s own variant in `folder`, in a layout that a user can choose, or else the host's file.
pub fn find_listed(
    listings: &Listings,
    folder: &Path,
    file: &str,
    target: &Target,
) -> Result<Option<Found>> {
    let found = |name: &str, layout| {
        listings.is_file(folder, name.as_ref()).then(|| Found {
            folder: folder.into(),
            path: folder.join(name),
            layout,
        })
    };
    let mut variant: Option<Found> = None;
    for layout in Layout::ALL.into_iter().filter(|_| !target.is_host()) {
        let Some(next) = layout
            .artifact(file, target)
            .and_then(|name| found(&name, layout))
        else {
            continue;
        };
        if layout == Layout::Bundle
            && !Bundle::read(&next.path)?
                .variants
                .contains_key(&target.name)
        {
            continue;
        }
        match &variant {
            None => variant = Some(next),
            Some(first) if first.read(target)? == next.read(target)? => {}
            Some(first) => {
                let (first, next) = (first.path.display(), next.path.display());
                return Err(Diagnostic::fault(format!(
                    "{first} and {next} both hold {file} for {}, and they differ",
                    target.name
                ))
                .help("one is left from another layout: delete it"));
            }
        }
    }
    Ok(variant.or_else(|| found(file, Layout::Shared)))
}
