//! A fortmod project under watch. Its inputs are known from the scan, before anything is compiled.

use crate::{
    Build, BuildOptions, Show,
    inputs::{Inputs, include_folders},
    report::{Product, name_in},
    rules::Rules,
};
use fortmod_graph::scans::ScanInputs;
use fortmod_ninja::Generated;
use fortmod_project::{
    config::{self, Config, Table},
    discover::{Finder, Patterns, Wanted, nearest_folder},
    project::{Project, Services},
    settings::Settings,
};
use fortmod_scanner::{Diagnostic, Faults, paths};
use std::{
    cell::RefCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Command,
};

pub struct ProjectBuild {
    settings: Settings,
    options: BuildOptions,
    show: Show,
    /// The last rules that could be written. They stay while there are `faults`, because an edit to
    /// one of their inputs may mend those.
    generated: Option<Generated>,
    faults: Vec<Diagnostic>,
    c_headers: Rules,
}

impl ProjectBuild {
    pub fn new(settings: Settings, options: BuildOptions, show: Show) -> Self {
        Self {
            show,
            c_headers: Rules::new(&settings.build),
            settings,
            options,
            generated: None,
            faults: Vec::new(),
        }
    }

    fn generate(&mut self) {
        match fortmod_ninja::generate(&self.settings) {
            Ok(generated) => {
                (self.show)(generated.new_warnings());
                (self.generated, self.faults) = (Some(generated), Vec::new());
            }
            Err(faults) => self.faults = faults.0,
        }
    }

    /// Goes as far through loading the project as it can, and notes all that is read or missed.
    /// Returns the folders that the compiler would search.
    fn add_inputs_of_faulty_project(&self, inputs: &mut Inputs) -> BTreeSet<PathBuf> {
        let settings = &self.settings;
        let places = self.faults.iter().flat_map(|fault| &fault.places);
        inputs
            .files
            .extend(places.map(|(at, _)| at.path.to_path_buf()));
        let Ok(config) = Config::load(&settings.root) else {
            return BTreeSet::new();
        };
        let mut searched = BTreeSet::new();
        add_named_paths(&config.top, settings, inputs, &mut searched);

        let (templates, searched) = (RefCell::new(Vec::new()), RefCell::new(searched));
        let services = Services {
            tolerant: false,
            observe: &|args| searched.borrow_mut().extend(args.paths("-I")),
            // Running a broken generator once more would only repeat its message.
            generate: &|generations| {
                let read = generations
                    .iter()
                    .flat_map(|generation| generation.inputs.clone());
                templates.borrow_mut().extend(read);
                Ok(())
            },
            scan_memory: Some(settings.state_file("scans"))
                .filter(|_| Settings::path(&settings.build).exists()),
        };
        let loaded = Project::load(settings, &config, &services);
        inputs.files.extend(templates.into_inner());
        let scan_inputs = ScanInputs::default();
        for unit in loaded.iter().flat_map(|project| &project.graph.units) {
            scan_inputs
                .of(unit)
                .into_iter()
                .for_each(|path| inputs.add(path));
            for missing in unit.scans.iter().flat_map(|scan| &scan.missing_includes) {
                let folders = unit.context.scanner.include_folders();
                let beside = [unit.source.parent(), missing.at.path.parent()];
                let folders = folders
                    .iter()
                    .map(PathBuf::as_path)
                    .chain(beside.into_iter().flatten());
                inputs
                    .files
                    .extend(folders.map(|folder| paths::absolute(folder, &missing.name)));
            }
        }
        searched.into_inner()
    }
}

/// The sources, templates and scripts that a table names, which may lie outside the project.
fn add_named_paths(
    table: &Table,
    settings: &Settings,
    inputs: &mut Inputs,
    searched: &mut BTreeSet<PathBuf>,
) {
    let root = &settings.root;
    let mut finder = Finder {
        build: settings.build.clone(),
        ..Finder::default()
    };
    let mut find = |pattern: &String, wanted: Wanted| match finder.matching(
        root,
        pattern,
        &Patterns::default(),
        wanted,
    ) {
        Ok(Some(found)) => inputs.files.extend(found),
        Ok(None) => drop(inputs.files.insert(paths::absolute(root, pattern))),
        Err(_) => {}
    };
    for pattern in &table.sources {
        find(
            pattern,
            &fortmod_scanner::toolchain::family::is_fortran_source,
        );
    }
    for rule in &table.generate {
        let named = rule
            .inputs
            .iter()
            .chain(&rule.depends)
            .chain(rule.command.first());
        named.for_each(|pattern| find(pattern, &|_| true));
        let folders = rule
            .fypp_flags
            .iter()
            .map(|flag| flag.strip_prefix("-I").unwrap_or(flag));
        searched.extend(
            folders
                .map(|name| paths::absolute(root, name))
                .filter(|path| path.is_dir()),
        );
    }
    inputs.folders.extend(finder.folders);
    for table in table.inner() {
        add_named_paths(table, settings, inputs, searched);
    }
}

impl Build for ProjectBuild {
    fn root(&self) -> &Path {
        &self.settings.root
    }

    fn folder(&self) -> &Path {
        &self.settings.build
    }

    fn prepare(
        &mut self,
        _changed: &[PathBuf],
        overlooked: &[PathBuf],
    ) -> Result<Vec<Command>, Faults> {
        // `generate` does the same for every input but the headers of C sources.
        self.c_headers.remove_outdated(overlooked)?;
        self.generate();
        Faults::if_any(self.faults.clone())?;
        let mut ninja =
            fortmod_ninja::command(&self.settings, self.options.jobs, self.options.explain);
        // Ninja regenerates a manifest only if it is given the name by which the manifest knows
        // itself. This one is fresh, and a second scan would double the wait for the compiler.
        ninja.arg("-f").arg(self.settings.build.join("build.ninja"));
        if self.options.keep_going {
            ninja.args(["-k", "0"]);
        }
        ninja.args(self.options.verbose.then_some("-v"));
        Ok(vec![ninja])
    }

    fn reconsider(&mut self) -> bool {
        let old = self.faults.clone();
        self.generate();
        old != self.faults
    }

    fn inputs(&mut self, failed: bool) -> Inputs {
        let Settings { root, build, .. } = &self.settings;
        let mut inputs = Inputs::default();
        inputs
            .files
            .extend([config::FILE_NAME, "fpm.toml"].map(|name| root.join(name)));
        let mut searched = None;
        if let Some(Generated {
            project,
            steps,
            watched,
            ..
        }) = &self.generated
        {
            // `watched` lacks a source that was deleted between the scan and now.
            watched
                .iter()
                .chain(&project.described_by)
                .for_each(|path| inputs.add(path.clone()));
            self.c_headers = Rules::new(build);
            if !steps.c.is_empty() {
                let mut ninja = Command::new(&self.settings.ninja);
                ninja.current_dir(build);
                self.c_headers.add_ninja_log(ninja);
                inputs.files.extend(self.c_headers.inputs().cloned());
            }
            // Ninja keeps no list of headers from a compile that fails.
            for step in steps.c.iter().filter(|_| failed) {
                let folders = include_folders(&step.command, build).into_iter();
                let folders = folders.chain(step.source.parent().and_then(nearest_folder));
                searched.get_or_insert_with(BTreeSet::new).extend(folders);
            }
        }
        if !self.faults.is_empty() {
            searched
                .get_or_insert_default()
                .extend(self.add_inputs_of_faulty_project(&mut inputs));
        }
        if let Some(searched) = searched {
            inputs.add_all_nearby(root, build, searched);
        }
        if !self.faults.is_empty() {
            // Whether a new file helps shows in the faults.
            inputs.bystanders.clear();
        }
        let holds_project = root.starts_with(build);
        inputs.remove(|path| {
            *path == self.settings.fortmod
                || (path.starts_with(build) && !(holds_project && path.starts_with(root)))
        });
        inputs
    }

    fn products(&self) -> Vec<Product> {
        let Some(Generated { project, steps, .. }) = &self.generated else {
            return Vec::new();
        };
        let fortran = steps
            .fortran
            .iter()
            .map(|step| (&step.object, &project.graph.units[step.unit].source));
        let objects = fortran.chain(steps.c.iter().map(|step| (&step.object, &step.source)));
        let objects = objects.map(|(object, source)| Product {
            path: object.clone(),
            name: name_in(self.root(), source),
            is_object: true,
        });
        let linked = steps.links.iter().map(|step| Product {
            path: step.output.clone(),
            name: name_in(self.folder(), &step.output),
            is_object: false,
        });
        objects.chain(linked).collect()
    }
}
