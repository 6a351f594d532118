//! A Makefile under watch. `fortmod make` builds it, and its dry run tells the inputs.

use crate::{
    Build, BuildOptions,
    inputs::Inputs,
    report::{Product, name_in},
    rules::Rules,
};
use fortmod_make::{
    inspection::{Freshness, inspect},
    plan::sources::Reader,
    survey::{Survey, is_depfile},
};
use fortmod_probe::call::ReadOptions;
use fortmod_scanner::{Diagnostic, Faults, Result, modules::suffixes::is_module_file};
use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

pub struct MakeBuild {
    root: PathBuf,
    /// Make's arguments.
    words: Vec<OsString>,
    options: BuildOptions,
    read_options: ReadOptions,
    /// From each source and include to the objects that are compiled from it.
    objects: Rules,
    products: Vec<Product>,
}

impl MakeBuild {
    /// `root` is canonical. `arguments` go to Make.
    pub fn new(
        root: PathBuf,
        arguments: &[String],
        options: BuildOptions,
        read_options: ReadOptions,
    ) -> Self {
        let mut words = vec![
            "--no-print-directory".into(),
            "-C".into(),
            root.clone().into(),
        ];
        words.extend(options.jobs.map(|jobs| format!("-j{jobs}").into()));
        words.extend(options.keep_going.then(|| "-k".into()));
        words.extend(options.verbose.then(|| "V=1".into()));
        words.extend(arguments.iter().chain(&options.targets).map(OsString::from));
        Self {
            objects: Rules::new(&root),
            products: Vec::new(),
            root,
            words,
            options,
            read_options,
        }
    }

    fn learn(&mut self, top: &Survey, reader: &mut Reader, failed: bool) -> Result<Inputs> {
        let (mut inputs, mut made, mut searched) =
            (Inputs::default(), HashSet::new(), BTreeSet::new());
        (self.objects, self.products) = (Rules::new(&self.root), Vec::new());
        let mut written = HashSet::new();
        for make in top.with_sub_makes() {
            let sources = reader.read(make, None)?;
            let leaves = make
                .leaves()
                .filter(|path| !is_module_file(path) && !path.is_dir());
            inputs
                .files
                .extend(leaves.chain(make.makefiles.iter().cloned()));
            let read = sources.graph.nodes.iter().flat_map(|node| node.inputs());
            inputs.files.extend(read.map(PathBuf::from));
            inputs.folders.insert(make.folder.clone());
            let mut named = HashSet::new();
            for source in sources.all.iter().filter(|source| !source.is_in_sub_make) {
                let (usage, target) = (&source.usage, make.path(source.target));
                written.extend(usage.writes.iter().map(OsString::from));
                searched.extend(usage.search_path.iter().cloned());
                inputs.files.insert(usage.source.clone());
                inputs
                    .folders
                    .extend(usage.source.parent().map(PathBuf::from));
                if fortmod_make::is_compiler_output(&target) && named.insert(source.target) {
                    usage
                        .includes
                        .iter()
                        .chain([&usage.source])
                        .for_each(|input| self.objects.add(&target, input));
                    self.products.push(Product {
                        name: name_in(&self.root, &usage.source),
                        path: target,
                        is_object: true,
                    });
                }
            }
            for path in make
                .recipes()
                .filter(|(id, _)| !named.contains(id))
                .map(|(id, _)| make.path(id))
            {
                let is_shown = !is_module_file(&path) && !is_depfile(&path) && path.is_file();
                self.products.extend(is_shown.then(|| Product {
                    name: name_in(&self.root, &path),
                    path,
                    is_object: false,
                }));
            }
            made.extend(make.recipes().map(|(id, _)| make.path(id)));
            made.extend(sources.temporary_files().cloned());
        }
        if failed {
            self.add_all_nearby(&mut inputs, searched);
        }
        inputs.remove(|path| {
            (made.contains(path) && !path.is_dir())
                || is_depfile(path)
                || path.file_name().is_some_and(|name| written.contains(name))
        });
        Ok(inputs)
    }

    fn add_all_nearby(&self, inputs: &mut Inputs, searched: BTreeSet<PathBuf>) {
        // There is no build folder to leave out. The objects lie among the sources, and a new
        // file counts only once a dry run lists it.
        inputs.add_all_nearby(&self.root, &self.root.join(".git"), searched);
        inputs.bystanders.clear();
        inputs
            .files
            .extend(fortmod_make::arguments::MAKEFILE_NAMES.map(|name| self.root.join(name)));
    }
}

impl Build for MakeBuild {
    fn root(&self) -> &Path {
        &self.root
    }

    fn folder(&self) -> &Path {
        &self.root
    }

    fn prepare(
        &mut self,
        _: &[PathBuf],
        overlooked: &[PathBuf],
    ) -> std::result::Result<Vec<Command>, Faults> {
        self.objects.remove_outdated(overlooked)?;
        let fortmod = std::env::current_exe()
            .map_err(Diagnostic::io("find", Path::new("the fortmod program")))?;
        let mut command = Command::new(fortmod);
        command
            .arg("make")
            .args(&self.words)
            .envs(self.options.variables.clone());
        command.envs(self.options.explain.then_some(("FORTMOD_EXPLAIN", "1")));
        Ok(vec![command])
    }

    fn reconsider(&mut self) -> bool {
        false
    }

    fn inputs(&mut self, failed: bool) -> Inputs {
        let (words, read_options) = (self.words.clone(), self.read_options);
        let learnt = inspect(
            &words,
            Freshness::Remembered,
            read_options,
            |survey, reader| self.learn(survey, reader, failed),
        );
        // What stops the dry run has stopped the build too, which has said why.
        learnt.unwrap_or_else(|_| {
            let mut inputs = Inputs::default();
            self.add_all_nearby(&mut inputs, BTreeSet::new());
            inputs
        })
    }

    fn products(&self) -> Vec<Product> {
        self.products.clone()
    }
}
