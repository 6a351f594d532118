//! Opens a build of any kind: CMake's with either generator, Meson's, a Makefile's, or fortmod's own.
//! Nothing in it is changed.

use crate::{
    build::{Build, Compile, Rules, View},
    compiles::Finder,
};
use fortmod_cmake::{
    Tree,
    cache::{self, Cache},
    description::Description,
    import::describe_makefiles,
};
use fortmod_make::{
    arguments::default_makefile,
    inspection::{Freshness, inspect},
    plan::sources::Reader,
    survey::Survey,
};
use fortmod_ninja::reader::Manifest;
use fortmod_probe::call::{CallReader, ReadOptions};
use fortmod_scanner::{Diagnostic, Result, paths, words};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

/// A build, as the user names it.
pub struct BuildFolder<'a> {
    pub path: &'a Path,
    /// One of Ninja Multi-Config's.
    pub configuration: Option<&'a str>,
    /// The variables and goals of a Makefile.
    pub make_arguments: &'a [OsString],
    pub read_options: ReadOptions,
}

/// Whether a folder has the rules of some build tool.
pub fn holds_build(folder: &Path) -> bool {
    folder.join("build.ninja").exists()
        || folder.join(cache::FILE_NAME).exists()
        || default_makefile(folder).is_some()
}

impl BuildFolder<'_> {
    /// Of several configurations, this gives the one that plain `ninja` builds.
    pub fn open(&self) -> Result<Build> {
        let mut builds = self.open_as(View::Objects, |_, _| Ok(()))?;
        Ok(builds.swap_remove(0))
    }

    pub(crate) fn canonical(&self) -> Result<PathBuf> {
        self.path
            .canonicalize()
            .map_err(Diagnostic::io("open the build folder", self.path))
    }

    /// Make's arguments, if the build is a Makefile of the user's own.
    pub(crate) fn make_words(&self, folder: &Path) -> Option<Vec<OsString>> {
        let has_only_makefile = default_makefile(folder).is_some()
            && !folder.join("build.ninja").exists()
            && !folder.join(cache::FILE_NAME).exists();
        (!self.make_arguments.is_empty() || (self.configuration.is_none() && has_only_makefile))
            .then(|| [&["-C".into(), folder.into()], self.make_arguments].concat())
    }

    /// Gives at least one build. `look` is shown a Makefile's rules.
    pub(crate) fn open_as(
        &self,
        view: View,
        look: impl FnOnce(&Survey, &mut Reader) -> Result<()>,
    ) -> Result<Vec<Build>> {
        let folder = &self.canonical()?;
        let is_generated_for_make = Cache::read(folder).is_ok_and(|cache| !cache.is_for_ninja())
            && default_makefile(folder).is_some();
        let all = if let Some(words) = self.make_words(folder) {
            vec![inspect(
                &words,
                Freshness::New,
                self.read_options,
                |top, reader| {
                    let rules = makefile(top, reader)?;
                    look(top, reader).map(|()| rules)
                },
            )?]
        } else if is_generated_for_make && self.configuration.is_none() {
            vec![cmake_makefiles(folder)?]
        } else {
            let default = folder.join("build.ninja");
            let paths =
                if view == View::Objects && self.configuration.is_none() && default.is_file() {
                    vec![default]
                } else {
                    manifests(folder, self.configuration)?
                };
            paths
                .iter()
                .map(|path| self.ninja(folder, path))
                .collect::<Result<_>>()?
        };
        all.into_iter()
            .map(|rules| Build::new(folder, rules, view))
            .collect()
    }

    fn ninja(&self, folder: &Path, path: &Path) -> Result<Rules> {
        let manifest = Manifest::read(folder, path)?;
        let (compiles, unknown) = Finder {
            manifest: &manifest,
            reader: &mut CallReader::default(),
            read_options: self.read_options,
        }
        .find();
        let mut rules = Rules {
            manifest: Some(manifest),
            compiles,
            unknown,
            ..Rules::default()
        };
        if rules.compiles.iter().any(|compile| compile.is_hooked) {
            add_hooked_libraries(&Tree::at(folder)?, &mut rules);
        }
        with_fortran(rules, path)
    }
}

fn with_fortran(rules: Rules, place: &Path) -> Result<Rules> {
    if rules.compiles.is_empty() && rules.unknown.is_empty() {
        let error = Diagnostic::unable(format!("{} compiles no Fortran", place.display()));
        return Err(error.help("if it drives other builds, name their folders"));
    }
    Ok(rules)
}

/// Under the hook a library's links decide which of two modules of one name it gets.
fn add_hooked_libraries(tree: &Tree, rules: &mut Rules) {
    for description in tree.plan_folders().iter().filter_map(Description::load) {
        let targets = description.targets.iter().enumerate();
        let objects = targets.flat_map(|(index, target)| {
            target
                .sources
                .iter()
                .map(move |source| (source.object.as_os_str(), index))
        });
        let libraries = HashMap::<_, _>::from_iter(objects);
        for compile in &mut rules.compiles {
            compile.library = libraries.get(compile.object.as_os_str()).copied();
        }
        if rules
            .compiles
            .iter()
            .any(|compile| compile.library.is_some())
        {
            rules.libraries = description.libraries();
            return;
        }
    }
}

fn cmake_makefiles(folder: &Path) -> Result<Rules> {
    let tree = Tree::at(folder)?;
    let description = describe_makefiles(&tree)?;
    let imported = description.import(&tree);
    let mut rules = Rules {
        libraries: imported.libraries,
        ..Rules::default()
    };
    for (compile, (target, at)) in imported.compiles.into_iter().zip(imported.places) {
        let is_hooked =
            description.flag_sets[description.targets[target].sources[at].flags].is_hooked;
        let (invocation, options) = (
            compile.flags.invocation.clone(),
            compile.flags.options.clone(),
        );
        rules.compiles.push(Compile {
            object: compile.object,
            library: compile.library,
            launcher: is_hooked.then(Vec::new),
            is_hooked,
            ..Compile::new(rules.compiles.len(), compile.source, invocation, options)
        });
    }
    for (_, error) in imported.unreadable {
        if !rules.unknown.contains(&error) {
            rules.unknown.push(error);
        }
    }
    rules.earlier_libraries = description.stages;
    with_fortran(rules, folder)
}

fn makefile(top: &Survey, reader: &mut Reader) -> Result<Rules> {
    let folder = top.folder.display();
    if let Some(failure) = &top.failure {
        let error = Diagnostic::unable(format!(
            "{folder} holds no build.ninja, and Make's dry run there fails: {failure}"
        ));
        return Err(error.help("give the variables and goals that the Makefile needs after `--`"));
    }
    let sources = reader.read(top, None)?;
    if sources.all.is_empty() && sources.unknown.is_empty() && sources.unreadable.is_empty() {
        let error = Diagnostic::unable(format!(
            "{folder} holds no build.ninja, and its Makefile compiles no Fortran"
        ));
        return Err(error.help("name the goals that do after `--`"));
    }
    let mut unknown = sources.unreadable.clone();
    for id in sources.unknown.iter().filter(|id| {
        top.targets[**id]
            .recipe
            .as_ref()
            .is_some_and(|recipe| recipe.sub_makes.is_empty())
    }) {
        let message = format!(
            "the source of {} has not been generated yet",
            top.targets[*id].name.display()
        );
        unknown.push(Diagnostic::unable(message).help("run `fortmod make` first"));
    }
    Ok(Rules {
        compiles: compiles(top, reader),
        unknown,
        ..Rules::default()
    })
}

/// Each distinct compile of a source that exists.
fn compiles(top: &Survey, reader: &mut Reader) -> Vec<Compile> {
    let (mut compiles, mut seen) = (Vec::new(), HashSet::new());
    for make in top.with_sub_makes() {
        for command in make.recipes().flat_map(|(_, recipe)| &recipe.compiles) {
            // `Sources::unreadable` has the errors.
            let Ok(Some((call, invocation, options))) = reader.invocation(make, command) else {
                continue;
            };
            if !seen.insert(invocation.clone()) {
                continue;
            }
            let sources = invocation
                .sources()
                .into_iter()
                .map(|(_, word)| paths::absolute(&invocation.args.working_folder, word));
            compiles.extend(
                sources
                    .filter(|source| source.is_file())
                    .map(|source| Compile {
                        launcher: call.fortmod_words().map(words::owned),
                        ..Compile::new(seen.len(), source, invocation.clone(), options.clone())
                    }),
            );
        }
    }
    compiles
}

/// Those of every configuration, unless one is named.
fn manifests(folder: &Path, configuration: Option<&str>) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(Diagnostic::io("list", folder))?;
    let name = |entry: std::fs::DirEntry| {
        let file = entry.file_name().into_string().ok()?;
        Some(
            file.strip_prefix("build-")?
                .strip_suffix(".ninja")?
                .to_owned(),
        )
    };
    // CMake leaves the files of configurations that were dropped, but takes them out of its cache.
    let cache = Cache::read(folder).unwrap_or_default();
    let listed = cache.entry("CMAKE_CONFIGURATION_TYPES");
    let found: BTreeSet<_> = entries.flatten().filter_map(name).collect();
    let is_listed =
        |name: &&String| listed.is_some_and(|list| list.split(';').any(|own| own == *name));
    let mut names: Vec<_> = found.iter().filter(is_listed).map(String::as_str).collect();
    if names.is_empty() && folder.join("CMakeFiles/common.ninja").is_file() {
        names.extend(found.iter().map(String::as_str));
    }
    let path = |name: &str| folder.join(format!("build-{name}.ninja"));
    match configuration {
        Some(name) if found.contains(name) => Ok(vec![path(name)]),
        Some(name) => Err(Diagnostic::unable(format!("this build has no configuration `{name}`")).help(match names.is_empty() {
            true => "leave --config out".into(),
            false => format!("it has {}", names.join(", ")),
        })),
        None if !names.is_empty() => Ok(names.into_iter().map(path).collect()),
        None if folder.join("build.ninja").is_file() => Ok(vec![folder.join("build.ninja")]),
        None => Err(Diagnostic::unable(format!("{} holds no build.ninja", folder.display()))
            .help("name a folder with a Makefile of your own, or one that was configured with `cmake` or `meson setup`")),
    }
}
