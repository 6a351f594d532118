//! Sees to it that a compile reads the version of each module that the graph means, with its variants.
//!
//! The file that the compiler finds may be a copy that lacks them, an older release in a folder on
//! the search path, or what another compile wrote into the same module folder.

use crate::{
    expected::{Expected, ModuleFolders, Provider},
    plan::Plan,
    record::all_published,
};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Digest, Layout, Location, Result,
    files::{self, Stamp},
    modules::imports::Import,
    paths,
    toolchain::family::ModuleFormat,
    words,
};
use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

/// What has to be done before a compile.
#[derive(Default)]
pub struct Corrections {
    /// Files to put first on the search path: where each is, by its name.
    substitutes: BTreeMap<PathBuf, PathBuf>,
    /// Overwritten files, each with the link that has kept the right version.
    restorations: BTreeMap<PathBuf, PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

/// The folder of substitutes, which lasts as long as this value.
pub struct Substitutes(PathBuf);

/// One compile's version of a module file.
#[derive(Clone)]
struct Version {
    provider: Provider,
    folders: ModuleFolders,
}

impl Version {
    fn all(expected: &Expected) -> impl Iterator<Item = (String, Self)> {
        expected.providers.iter().filter_map(|(file, provider)| {
            let folders = expected.libraries.get(provider.library)?.clone();
            let provider = provider.clone();
            Some((file.clone(), Self { provider, folders }))
        })
    }

    /// `known`, and the modules that their providers have read in turn.
    fn closure(mut known: BTreeMap<String, Self>) -> BTreeMap<String, Self> {
        let mut pending = Vec::from_iter(known.values().map(|it| it.provider.object.clone()));
        let mut seen = HashSet::new();
        while let Some(object) = pending.pop() {
            let Some(expected) = seen
                .insert(object.clone())
                .then(|| Expected::load(&object))
                .flatten()
            else {
                continue;
            };
            for (file, version) in Self::all(&expected) {
                pending.push(version.provider.object.clone());
                known.entry(file).or_insert(version);
            }
        }
        known
    }

    /// The digests of the host's `file` and of its variants, by their names in the module folder.
    fn files(&self, file: &str) -> BTreeMap<PathBuf, Digest> {
        let named =
            all_published(&self.provider.object)
                .into_iter()
                .filter_map(|(path, digest)| {
                    let path = paths::real(path.parent()?).join(path.file_name()?);
                    let name = path.strip_prefix(&self.folders.published).ok()?.to_str()?;
                    let host = Layout::of_variant(name).map_or(name.into(), |(_, host)| host);
                    (host == file).then(|| (name.into(), digest))
                });
        named.collect()
    }
}

impl Corrections {
    pub fn find(plan: &Plan) -> Result<Self> {
        let mut corrections = Self::default();
        let Some(expected) = &plan.request.expected else {
            return Ok(corrections);
        };
        let (direct, closure) = (BTreeMap::from_iter(Version::all(expected)), OnceCell::new());
        let closure = || closure.get_or_init(|| Version::closure(direct.clone()));
        let imports = plan.targets.iter().flat_map(|target| &target.imports.all);
        for import in imports.filter(|import| !import.is_guess) {
            let is_in = |folders: &ModuleFolders| {
                paths::same_file(&folders.published, &import.found.folder)
            };
            let is_accounted_for = || {
                expected.outside.contains(&import.found.path)
                    || expected
                        .libraries
                        .iter()
                        .any(|it| it.published == import.found.folder)
            };
            let indirect = || {
                (!is_accounted_for())
                    .then(|| closure().get(&import.file))
                    .flatten()
            };
            match direct.get(&import.file).or_else(indirect) {
                Some(version) if is_in(&version.folders) => {
                    corrections.check_in_place(plan, import, version)?
                }
                Some(version) => corrections.check_elsewhere(plan, import, version)?,
                None => {}
            }
        }
        // The readers of a substitute open the modules that it needs, which have to match it.
        let format = plan.toolchain.family.conventions().module_format;
        if !corrections.substitutes.is_empty() && format != ModuleFormat::Gfortran {
            for (file, version) in closure()
                .iter()
                .filter(|(_, it)| !it.provider.only_if_copied)
            {
                corrections.substitute(version, version.files(file));
            }
        }
        corrections.warnings.dedup();
        Ok(corrections)
    }

    fn substitute(&mut self, version: &Version, files: BTreeMap<PathBuf, Digest>) {
        let kept = |name: PathBuf| (name.clone(), version.folders.kept_file(name));
        self.substitutes.extend(files.into_keys().map(kept));
    }

    /// The compiler finds the file where the build writes it, but something may have replaced it.
    fn check_in_place(&mut self, plan: &Plan, import: &Import, version: &Version) -> Result<()> {
        let (found, folders) = (&import.found, &version.folders);
        let inode = |path: &Path| Stamp::of(path).map(|stamp| stamp.inode);
        let name = found
            .path
            .strip_prefix(&found.folder)
            .unwrap_or(&found.path);
        if inode(&folders.kept_file(name)) == inode(&found.path) {
            return Ok(());
        }
        for (name, digest) in version.files(&import.file) {
            let (path, kept) = (folders.published.join(&name), folders.kept_file(&name));
            if Digest::of_file(&path).ok() == Some(digest) {
                continue;
            }
            let place = Location::new(&plan.source, 0);
            let message = format!(
                "{} is no longer what target {} wrote",
                path.display(),
                folders.name
            );
            if Digest::of_file(&kept).ok() != Some(digest) {
                // Without its plan, the provider is compiled again.
                files::remove(&Expected::path(&version.provider.object))?;
                return Err(Diagnostic::fault(message)
                    .at(place, "reads it")
                    .help("build again"));
            }
            self.restorations.insert(path, kept);
            if plan
                .request
                .expected
                .as_ref()
                .is_some_and(|it| it.contest.is_none())
            {
                let warning = Diagnostic::warning(message)
                    .at(place, "that version was put back for this source");
                self.warnings.push(
                    warning.help(
                        "give each build folder and configuration a module folder of its own",
                    ),
                );
            }
        }
        Ok(())
    }

    /// The compiler finds a file that the build did not write.
    fn check_elsewhere(&mut self, plan: &Plan, import: &Import, version: &Version) -> Result<()> {
        let (found, files) = (
            import.found.folder.join(&import.file),
            version.files(&import.file),
        );
        let Some(digest) = files.get(Path::new(&import.file)) else {
            return Ok(());
        };
        let is_copy = Digest::of_file(&found).ok() == Some(*digest);
        let lacks_variants = plan.toolchain.has_devices() && files.len() > 1;
        if (is_copy && !lacks_variants) || (!is_copy && version.provider.only_if_copied) {
            return Ok(());
        }
        let (own, place) = (
            version.folders.published.join(&import.file),
            Location::new(&plan.source, 0),
        );
        let message = format!(
            "{} hides {}, which target {} writes",
            found.display(),
            own.display(),
            version.folders.name
        );
        let (family, working) = (plan.toolchain.family, &plan.args.working_folder);
        let first = family.folders_before_flags(working, &plan.source, Some(&plan.module_folder));
        if first.contains(&&*import.found.folder) {
            let fault = Diagnostic::fault(message)
                .at(place, "the compiler looks there before every other folder");
            return Err(fault.help("delete that file, or copy it with its variants"));
        } else if !is_copy {
            let warning =
                Diagnostic::warning(message).at(place, "is compiled with the project's own module");
            self.warnings.push(
                warning.help(
                    "delete that file, or take its folder off the target's include directories",
                ),
            );
        }
        tracing::debug!("reading {} in place of {}", own.display(), found.display());
        self.substitute(version, files);
        Ok(())
    }

    pub fn replace_files(&self) -> bool {
        !self.restorations.is_empty()
    }

    /// Returns the arguments to plan the compile with again, if anything has changed.
    pub fn apply(
        &self,
        plan: &Plan,
        args: &CompilerArgs,
    ) -> Result<Option<(CompilerArgs, Option<Substitutes>)>> {
        // The date comes back too, so that the module's other users stay built.
        self.restorations
            .iter()
            .try_for_each(|(file, kept)| files::link_or_copy(kept, file))?;
        let Some(object) = plan
            .object
            .as_ref()
            .filter(|_| !self.substitutes.is_empty())
        else {
            return Ok(self.replace_files().then(|| (args.clone(), None)));
        };
        let folder = Substitutes(paths::with_ending(object, ".fortmod-modules"));
        drop(fs::remove_dir_all(&folder.0));
        for (name, file) in &self.substitutes {
            files::link_or_copy(file, &folder.0.join(name))?;
        }
        let mut corrected = CompilerArgs::parse(
            args.family,
            &[words::joined("-I", &folder.0)],
            &args.working_folder,
        )?;
        corrected.arguments.extend(args.arguments.iter().cloned());
        Ok(Some((corrected, Some(folder))))
    }
}

impl Drop for Substitutes {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.0));
    }
}
