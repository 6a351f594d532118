//! Reads the Ninja files that CMake generated, and writes what the scans need to know of them.

use super::{
    collators::Collators,
    modules_first::{self, ALL_CODE, CODE_ENDING, Placeholder, TARGET_ENDING, logical_name},
    setup_path,
};
use crate::{
    VERSION,
    cache::Cache,
    command::HookedCommand,
    objects::Objects,
    scan::compiler_identity,
    settings::{DirectorySettings, TargetSetup},
    shell::FirstCommand,
    tree::{Tree, configuration, support_folder, table, target_name},
};
use fortmod_ninja::reader::{EdgeId, Manifest};
use fortmod_probe::{Compiler, Invocation};
use fortmod_scanner::{Digest, Result, depfile, files, paths, words};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    path::{Path, PathBuf},
};

/// An edge that runs the launcher.
pub struct CompileEdge {
    pub edge: EdgeId,
    pub scan: Option<EdgeId>,
}

impl CompileEdge {
    pub fn command(&self, manifest: &Manifest) -> Result<HookedCommand> {
        let line = manifest.variable(self.edge, "command");
        let arguments = HookedCommand::find_in(line.as_bytes()).unwrap_or_default();
        let mut command = HookedCommand::parse(arguments, &manifest.folder)?;
        // Ninja writes a response file only while its edge runs.
        let response = words::joined("@", manifest.variable(self.edge, "rspfile"));
        if let Some(at) = command.words.iter().position(|word| *word == response) {
            let contents = manifest.variable(self.edge, "rspfile_content");
            command
                .words
                .splice(at..=at, words::split_gnu_words(contents));
        }
        Ok(command)
    }
}

/// One configuration's manifest, with its hooked compiles by their target's support folder.
struct Configuration {
    name: String,
    manifest: Manifest,
    compiles: BTreeMap<PathBuf, Vec<CompileEdge>>,
}

impl Configuration {
    fn read_all(tree: &Tree) -> Result<impl Iterator<Item = Result<Self>>> {
        let cache = Cache::read(&tree.top)?;
        let names = match cache.entry("CMAKE_GENERATOR") {
            Some("Ninja Multi-Config") => {
                std::fs::read_to_string(tree.state("configurations")).ok()
            }
            _ => None,
        };
        let names: Vec<_> = names
            .unwrap_or_default()
            .split(';')
            .map(String::from)
            .collect();
        Ok(names.into_iter().map(|name| Self::read(tree, name)))
    }

    fn read(tree: &Tree, name: String) -> Result<Self> {
        let file = if name.is_empty() {
            "build.ninja".into()
        } else {
            format!("build-{name}.ninja")
        };
        let manifest = Manifest::read(&tree.top, &tree.top.join(file))?;
        let mut compiles = BTreeMap::<_, Vec<_>>::new();
        let mut last_support = PathBuf::new();
        for (id, edge) in manifest.edges.iter().enumerate() {
            let (Some(object), Some(stub)) = (edge.outputs.first(), edge.inputs.first()) else {
                continue;
            };
            if !edge.rule.starts_with("Fortran_COMPILER__")
                || HookedCommand::find_in(manifest.variable(id, "command").as_bytes()).is_none()
            {
                continue;
            }
            if last_support.as_os_str().is_empty() || !object.starts_with(&last_support) {
                last_support = support_folder(object)?.into();
            }
            if configuration(&last_support) == name {
                let scan = manifest
                    .producer(stub)
                    .filter(|scan| manifest.edges[*scan].rule.starts_with("Fortran_"));
                compiles
                    .entry(last_support.clone())
                    .or_default()
                    .push(CompileEdge { edge: id, scan });
            }
        }
        Ok(Self {
            name,
            manifest,
            compiles,
        })
    }

    /// Fills `placeholders`. Returns the support folder of the first pass of each target that has one.
    fn split_targets(
        &self,
        collators: &Collators,
        placeholders: &mut BTreeMap<PathBuf, Placeholder>,
    ) -> HashMap<PathBuf, PathBuf> {
        let by_name: HashMap<_, _> = self
            .compiles
            .keys()
            .map(|support| (target_name(support), support))
            .collect();
        let mut passes = HashMap::new();
        for support in collators.in_order() {
            let name = target_name(support);
            let (Some(compiles), Some(&pass)) = (
                self.compiles.get(support),
                by_name.get(&format!("{name}{TARGET_ENDING}")),
            ) else {
                continue;
            };
            // Under Ninja Multi-Config a pass has only an idle source where it does not pay.
            if !self.name.is_empty() && self.compiles[pass].len() == 1 {
                continue;
            }
            let assigned = match collators.comes_just_before(pass, support, &passes) {
                true => modules_first::assign(&self.manifest, compiles, &self.compiles[pass]),
                false => Err("one of its links cannot be followed while CMake configures"),
            };
            match assigned {
                Ok(assigned) => {
                    placeholders.extend(assigned);
                    passes.insert(support.clone(), pass.clone());
                }
                Err(reason) => eprintln!("fortmod: target {name} takes one pass, as {reason}"),
            }
        }
        passes
    }

    /// The placeholders of a pass that stand for something, each with its own object.
    fn placeholders_of<'a>(
        &'a self,
        pass: &Path,
        placeholders: &'a BTreeMap<PathBuf, Placeholder>,
    ) -> impl Iterator<Item = (&'a Placeholder, &'a Path)> + use<'a> {
        let edges = &self.manifest.edges;
        self.compiles[pass].iter().filter_map(|compile| {
            let placeholder = placeholders.get(&edges[compile.scan?].inputs[0])?;
            Some((placeholder, &*edges[compile.edge].outputs[0]))
        })
    }

    fn has_early_code(
        &self,
        pass: Option<&PathBuf>,
        placeholders: &BTreeMap<PathBuf, Placeholder>,
    ) -> bool {
        pass.is_some_and(|pass| {
            self.placeholders_of(pass, placeholders)
                .any(|(own, _)| own.generates_code)
        })
    }

    /// Tells the collators which placeholders' objects come before each real one.
    fn name_placeholders(
        &self,
        tree: &Tree,
        collators: &Collators,
        passes: &HashMap<PathBuf, PathBuf>,
        placeholders: &BTreeMap<PathBuf, Placeholder>,
        cmake_version: (u32, u32),
    ) -> Result<()> {
        for (support, pass) in passes {
            let mut pairs = Vec::new();
            for (placeholder, own) in self.placeholders_of(pass, placeholders) {
                let object = placeholder.command.object()?;
                let name = logical_name(tree.relative(&object), placeholder.generates_code);
                pairs.push((name, tree.relative(own)));
            }
            let mut code = PathBuf::from(target_name(support) + CODE_ENDING);
            if !self.name.is_empty() {
                code = paths::with_ending(&code, &format!(":{}", self.name));
            }
            if !collators.overtakes_a_command(pass, support) {
                pairs.push((ALL_CODE.into(), &code));
            }
            modules_first::write_names(pass, &pairs, cmake_version)?;
        }
        Ok(())
    }

    /// Enters each object with a digest that changes only when Ninja will scan it again.
    fn list_objects(
        &self,
        objects: &mut Objects,
        passes: &HashMap<PathBuf, PathBuf>,
        placeholders: &BTreeMap<PathBuf, Placeholder>,
    ) {
        let manifest = &self.manifest;
        for (support, compiles) in &self.compiles {
            for CompileEdge { edge, scan } in compiles {
                let command = scan.map(|scan| {
                    ["command", "rspfile_content"].map(|name| manifest.variable(scan, name))
                });
                let placeholder =
                    scan.and_then(|scan| placeholders.get(&manifest.edges[scan].inputs[0]));
                let digest = Digest::of_value(&(
                    command,
                    placeholder.map(|own| &own.command),
                    passes.contains_key(support),
                ));
                let edge = &manifest.edges[*edge];
                objects.add(&edge.outputs[0], digest, scan.map(|_| &*edge.inputs[0]));
            }
        }
    }
}

/// The programs behind each compiler, asked for once.
#[derive(Default)]
struct Compilers {
    identities: HashMap<Compiler, Digest>,
    programs: BTreeSet<PathBuf>,
}

impl Compilers {
    fn identify(&mut self, command: &HookedCommand) -> Result<Digest> {
        let compiler = command.locate_compiler()?;
        if let Some(identity) = self.identities.get(&compiler) {
            return Ok(*identity);
        }
        let options = DirectorySettings::load(&command.settings)?.options;
        let toolchain = Invocation::new(
            &compiler,
            &[] as &[OsString],
            &command.folder,
            options.family,
        )?
        .toolchain(&options)?;
        self.programs.extend(toolchain.programs.iter().cloned());
        Ok(*self
            .identities
            .entry(compiler)
            .or_insert(compiler_identity(&toolchain)))
    }

    /// A package may install a program with an old date, but the date of its folder shows that.
    fn files_to_watch(&self, top: &Path) -> BTreeSet<PathBuf> {
        let programs = self
            .programs
            .iter()
            .flat_map(|path| [Some(path.clone()), path.canonicalize().ok()])
            .flatten();
        let with_folder = |path: PathBuf| {
            let folder = path
                .parent()
                .filter(|folder| !folder.starts_with(top) && !top.starts_with(folder));
            [folder.map(PathBuf::from), Some(path)]
        };
        programs.flat_map(with_folder).flatten().collect()
    }
}

pub fn prepare(tree: &Tree, is_declared: bool) -> Result<Objects> {
    let targets = tree.targets()?.into_iter();
    let mut setups: BTreeMap<_, _> = targets
        .map(|target| (target.name, TargetSetup::default()))
        .collect();
    let (mut objects, mut compilers, mut placeholders) =
        (Objects::default(), Compilers::default(), BTreeMap::new());
    let cmake_version = Cache::read(&tree.top)?.version();
    for own in Configuration::read_all(tree)? {
        let own = own?;
        let collators = Collators::of(&own.manifest, |support| configuration(support) == own.name);
        let passes = own.split_targets(&collators, &mut placeholders);
        own.name_placeholders(tree, &collators, &passes, &placeholders, cmake_version)?;
        collators.show_earlier_targets(&passes)?;
        own.list_objects(&mut objects, &passes, &placeholders);
        for (support, compiles) in &own.compiles {
            let Some(setup) = setups.get_mut(&target_name(support)) else {
                continue;
            };
            setup
                .modules_first
                .extend(passes.contains_key(support).then(|| own.name.clone()));
            let has_early_code = own.has_early_code(passes.get(support), &placeholders);
            setup
                .early_code
                .extend(has_early_code.then(|| own.name.clone()));
            if setup.compiler.is_none() {
                let line = own.manifest.variable(compiles[0].edge, "command");
                let arguments =
                    FirstCommand::of(HookedCommand::find_in(line.as_bytes()).unwrap_or_default());
                let command = HookedCommand::from_words(
                    arguments.literal_words().unwrap_or_default(),
                    &tree.top,
                );
                // A compiler that cannot be asked is for the scan to report, if that target is built.
                setup.compiler = command
                    .and_then(|command| compilers.identify(&command))
                    .ok();
            }
        }
    }
    if !is_declared {
        return Ok(objects);
    }
    let listing = std::fs::read(tree.state("placeholders")).unwrap_or_default();
    for path in table(&listing).flatten().map(|name| tree.top.join(name)) {
        Placeholder::save(placeholders.get(&path), &path)?;
    }
    for (name, setup) in setups {
        let path = setup_path(tree, &name);
        if files::load_state(&path, VERSION).as_ref() != Some(&setup) {
            files::save_state(&path, VERSION, &setup)?;
        }
    }
    let (stamp, watched) = (tree.state("prepared"), compilers.files_to_watch(&tree.top));
    let rule = depfile::write(tree.relative(&stamp), watched.iter().map(PathBuf::as_path));
    files::write_atomically(&tree.state("prepared.d"), &rule)?;
    Ok(objects)
}
