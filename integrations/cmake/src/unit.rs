//! What one of CMake's compiles writes and reads.
//!
//! A module file's *name* is its path within the module folder: `k.mod`, `k.TARGET.mod`.

use crate::tree::Compile;
use fortmod_probe::{Compiler, Invocation};
use fortmod_scanner::modules::prediction::predict;
use fortmod_scanner::{
    Layout, Location, Options, Result,
    modules::{
        graph::Context,
        imports::Imports,
        lookup::{Found, SearchPath},
    },
    paths,
    source::{Nature, SourceScan},
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

pub struct Unit {
    pub compile: Compile,
    /// The flag with which the compile has to ask for preprocessing.
    pub added_flag: Option<String>,
    /// Canonical.
    pub module_folder: PathBuf,
    context: Arc<Context>,
    scans: Vec<Arc<SourceScan>>,
}

type Flags = (Vec<String>, PathBuf, Options);

/// Scans sources, with one probe for each set of flags.
pub struct Scans {
    /// CMake's Ninja generators preprocess every source, and projects rely on it.
    preprocesses_all: bool,
    contexts: RefCell<HashMap<Flags, Arc<Context>>>,
}

impl Scans {
    pub fn new(preprocesses_all: bool) -> Self {
        Self {
            preprocesses_all,
            contexts: RefCell::default(),
        }
    }

    pub fn unit(&self, compile: &Compile) -> Result<Unit> {
        let mut more = Vec::new();
        if self.preprocesses_all {
            // CMake gives this to the compile, and not to the scan.
            let folder = compile.source.parent().unwrap_or(Path::new("."));
            more.push(format!("-I{}", folder.display()));
        }
        let mut context = self.context(compile, &more)?;
        let mut scans = context.scanner.scan(&compile.source);
        let flag = context.toolchain.family.conventions().preprocess_flag;
        let extension =
            fortmod_scanner::paths::text(compile.source.extension().unwrap_or_default());
        let is_open = self.preprocesses_all
            && !extension.starts_with('F')
            && !context.args.has(flag)
            && !context.args.has("-nocpp");
        let is_plain = scans.as_ref().is_ok_and(|scans| !scans[0].has_directives);
        let added_flag = (is_open && !is_plain).then(|| flag.to_owned());
        if let Some(flag) = &added_flag {
            more.push(flag.clone());
            context = self.context(compile, &more)?;
            scans = context.scanner.scan(&compile.source);
        }
        Ok(Unit {
            compile: compile.clone(),
            added_flag,
            module_folder: paths::real(&context.args.module_folder()),
            context,
            scans: scans?,
        })
    }

    fn context(&self, compile: &Compile, first_flags: &[String]) -> Result<Arc<Context>> {
        let Compile {
            command,
            folder,
            options,
            ..
        } = compile;
        let key = (
            [command, first_flags].concat(),
            folder.clone(),
            options.clone(),
        );
        if let Some(context) = self.contexts.borrow().get(&key) {
            return Ok(context.clone());
        }
        let (compiler, flags) = Compiler::split(command, folder)?;
        let invocation = Invocation::new(
            &compiler,
            &[first_flags, flags].concat(),
            folder,
            options.family,
        )?;
        let context = Arc::new(invocation.context(options)?);
        self.contexts.borrow_mut().insert(key, context.clone());
        Ok(context)
    }
}

impl Unit {
    /// The names of the module files that it writes, each with the line that causes it.
    pub fn provides(&self) -> BTreeMap<String, &Location> {
        let (toolchain, layout) = (&self.context.toolchain, self.context.options.layout);
        let mut names = BTreeMap::new();
        for (facts, scan) in toolchain.targets.iter().zip(&self.scans) {
            for file in predict(toolchain.naming(), scan)
                .into_iter()
                .filter(|file| file.is_certain)
            {
                names.extend(
                    layout
                        .artifact(&file.name, &facts.target)
                        .map(|name| (name, &file.provided.at)),
                );
            }
        }
        names
    }

    /// The compiler's names for the files of the modules that it provides on the host.
    pub fn host_modules(&self) -> BTreeSet<String> {
        let naming = self.context.toolchain.naming();
        let provided = self.scans[0].provides.iter();
        provided.map(|p| naming.module_file(&p.name)).collect()
    }

    /// The compiler's names for the files of the modules that it names, on any target.
    pub fn used_modules(&self) -> BTreeSet<String> {
        let naming = self.context.toolchain.naming();
        let required = self.scans.iter().flat_map(|scan| &scan.requires);
        let required = required.filter(|required| required.nature != Nature::Intrinsic);
        required.map(|r| naming.module_file(&r.name)).collect()
    }

    /// Every name under which a module file could serve it. The provider chooses the layout.
    pub fn requires(&self) -> BTreeSet<String> {
        let toolchain = &self.context.toolchain;
        let mut names = self.used_modules();
        for (facts, scan) in toolchain.targets.iter().zip(&self.scans) {
            let required = scan.requires.iter();
            for required in required.filter(|required| required.nature != Nature::Intrinsic) {
                let file = required.file(toolchain.naming());
                let variant = |layout: &Layout| layout.artifact(&file, &facts.target);
                names.extend(Layout::ALL.iter().filter_map(variant));
            }
        }
        let own = self.provides();
        names.retain(|name| !own.contains_key(name));
        names
    }

    pub fn includes(&self) -> BTreeSet<PathBuf> {
        let includes = self.scans.iter().flat_map(|scan| &scan.includes);
        includes.cloned().collect()
    }

    pub fn search_folders(&self) -> Result<Vec<PathBuf>> {
        let Context {
            toolchain, args, ..
        } = &*self.context;
        Ok(SearchPath::new(args, &toolchain.targets[0], &self.compile.source)?.folders)
    }

    /// The module files on disk that it would read, but for those that `is_declared` picks out.
    /// Each comes with whether a device has to make do with the host's file.
    pub fn modules_on_disk(
        &self,
        is_declared: &dyn Fn(&str, &Found) -> bool,
    ) -> Result<Vec<(Found, bool)>> {
        let Context {
            toolchain, args, ..
        } = &*self.context;
        let naming = toolchain.naming();
        let mut read = Vec::new();
        for (facts, scan) in toolchain.targets.iter().zip(&self.scans) {
            let search = SearchPath::new(args, facts, &self.compile.source)?;
            let falls_back =
                |found: &Found| !facts.target.is_host() && found.layout == Layout::Shared;
            for required in &scan.requires {
                let file = required.file(naming);
                // Whatever is wrong with a file is for the compile to report.
                let found = search.find(&file, &facts.target).ok().flatten();
                let Some(found) = found.filter(|found| {
                    required.nature != Nature::Intrinsic && !is_declared(&file, found)
                }) else {
                    continue;
                };
                // Elsewhere a file changes with all that it needs, through their checksums.
                if required.as_parent || falls_back(&found) {
                    let one = std::slice::from_ref(required);
                    let imports =
                        Imports::gather(toolchain, facts, &search, one).unwrap_or_default();
                    let needed = imports.all.into_iter();
                    let needed = needed.filter(|import| !is_declared(&import.file, &import.found));
                    read.extend(needed.map(|import| (import.found, false)));
                }
                let is_fallback = falls_back(&found);
                read.push((found, is_fallback));
            }
        }
        Ok(read)
    }
}
