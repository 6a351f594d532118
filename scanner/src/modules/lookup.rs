//! From a module and a target to the file that serves it, in any layout.

use crate::{
    CompilerArgs, Diagnostic, Layout, Result, Target, TargetFacts, files, modules::bundle::Bundle,
    toolchain::family::SearchStep,
};
use std::path::{Path, PathBuf};

/// The absolute folders in which the compiler looks for module files, in its order.
#[derive(Clone, Debug)]
pub struct SearchPath {
    pub folders: Vec<PathBuf>,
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
        let args = args.followed_by(&facts.flags)?;
        let mut folders: Vec<PathBuf> = Vec::new();
        for step in args.family.conventions().module_search {
            let more = match step {
                SearchStep::WorkingFolder => vec![args.working_folder.clone()],
                SearchStep::SourceFolder => {
                    source.parent().map(PathBuf::from).into_iter().collect()
                }
                SearchStep::IncludeFolders => args.paths("-I"),
                SearchStep::ModuleFolder => vec![args.module_folder()],
            };
            for folder in more {
                if !folders.contains(&folder) {
                    folders.push(folder);
                }
            }
        }
        Ok(Self { folders })
    }

    /// The first file that serves `target`, for the module file that the compiler calls `file`.
    pub fn find(&self, file: &str, target: &Target) -> Result<Option<Found>> {
        self.candidates(file, target).next().transpose()
    }

    pub fn candidates<'a>(
        &'a self,
        file: &'a str,
        target: &'a Target,
    ) -> impl Iterator<Item = Result<Found>> + 'a {
        self.folders
            .iter()
            .filter_map(move |folder| find_in(folder, file, target).transpose())
    }
}

/// `target`'s own variant in `folder`, or else the host's file.
pub fn find_in(folder: &Path, file: &str, target: &Target) -> Result<Option<Found>> {
    let found = |name: &str, layout| {
        let path = folder.join(name);
        path.is_file().then(|| Found {
            folder: folder.into(),
            path,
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

/// Every device variant of `file` in `folder`, whatever its target: (target name, contents).
pub fn device_variants_in(folder: &Path, file: &str) -> Result<Vec<(String, Vec<u8>)>> {
    let Some((stem, extension)) = file.rsplit_once('.') else {
        return Ok(Vec::new());
    };
    let is_target_name = |name: &&str| name.matches('-').count() >= 2;
    let mut variants = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let after_stem = name
            .strip_prefix(stem)
            .and_then(|rest| rest.strip_prefix('.'));
        let suffix = after_stem.and_then(|rest| rest.strip_suffix(extension)?.strip_suffix('.'));
        if after_stem == Some("modbundle") {
            let bundled = Bundle::read(&entry.path())?.variants;
            variants.extend(bundled.into_iter().filter(|(target, _)| target != "host"));
        } else if let Some(target) = suffix.filter(is_target_name) {
            variants.push((target.into(), files::read(&entry.path())?));
        } else if is_target_name(&name.as_str()) && entry.path().join(file).is_file() {
            variants.push((name, files::read(&entry.path().join(file))?));
        }
    }
    variants.sort();
    Ok(variants)
}
