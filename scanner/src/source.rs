//! What a source provides, requires and includes, on each target.
//!
//! `reader` takes each line through the stages: `preprocess` or `fpp`, then `free_form` or `fixed_form`,
//! which join lines into statements, then `nesting`, which follows the program units.
//! `skim` runs ahead of them, over the lines that cannot matter.

mod block;
mod condition;
mod conditionals;
mod cursor;
mod expand;
pub(crate) mod exports;
mod files;
mod fixed_form;
mod footprint;
mod fpp;
mod free_form;
mod headers;
mod include;
mod interest;
mod joiner;
mod lines;
mod macros;
mod mentions;
mod nesting;
mod options;
pub mod outline;
mod preprocess;
mod quotes;
mod reader;
mod reader_state;
mod scan;
mod selection;
mod sentinel;
mod skim;
mod statement;
mod units;

pub use exports::Exports;
pub use footprint::Footprint;
pub use scan::{MissingInclude, Nature, Provided, Required, SourceScan};

use crate::{CompilerArgs, Location, ModuleName, Result, Toolchain};
use files::{IncludeCache, Text};
use headers::HeaderCache;
use macros::MacroTable;
use options::Options;
use reader::{Consulted, Reader};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

/// A statement after preprocessing, without comments, label and continuations, in lower case
/// outside character constants. An active directive (`!$omp`, `!$acc`, `!dir$`) is one too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub at: Location,
    pub text: String,
    /// Fixed form: blanks were removed, so names run into keywords.
    pub blanks_removed: bool,
}

/// Runs one level of a recursion. The limits on nesting then hold whatever the caller's stack.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}

/// Scans sources that are compiled with one set of flags. Threads may share it.
pub struct Scanner {
    targets: Vec<Options>,
    macros: MacroTable,
    includes: IncludeCache,
    headers: HeaderCache,
    skims: bool,
}

impl Scanner {
    /// `args` may hold inputs, `-c` and `-o`, which are ignored.
    pub fn new(toolchain: &Toolchain, args: &CompilerArgs) -> Result<Self> {
        let mut targets = Vec::new();
        let mut macros = Vec::new();
        for facts in &toolchain.targets {
            let written = facts.complete(args)?;
            let args = written.for_front_end()?;
            let mut options = Options::new(facts, &args);
            if options.dialect.has_if_directives {
                // What `-Wp,` passes on reaches the preprocessor alone.
                let defined = macros::initial(&options, facts, &written);
                options.symbols = Some(selection::initial_symbols(&defined));
            }
            macros.push(macros::initial(&options, facts, &args));
            targets.push(options);
        }
        Ok(Self {
            targets,
            macros: MacroTable::new(&macros),
            includes: IncludeCache::default(),
            headers: HeaderCache::default(),
            skims: true,
        })
    }

    /// Reads every statement in full. Slower, with the same results: tests compare the two.
    pub fn without_shortcuts(self) -> Self {
        Self {
            skims: false,
            ..self
        }
    }

    /// Scans the absolute path `source`: one result per target, in the toolchain's order.
    /// Targets with equal results share one allocation.
    pub fn scan(&self, source: &Path) -> Result<Vec<Arc<SourceScan>>> {
        files::with_source(source, |text| self.scan_text(source, text))
    }

    /// Like `scan`, for bytes that stand in for the contents of `source`.
    pub fn scan_bytes(&self, source: &Path, bytes: &[u8]) -> Result<Vec<Arc<SourceScan>>> {
        self.scan_text(source, &Text::new(source, bytes.into())?)
    }

    fn scan_text(&self, source: &Path, text: &Text) -> Result<Vec<Arc<SourceScan>>> {
        let mut scans: Vec<Arc<SourceScan>> = Vec::with_capacity(self.targets.len());
        let mut runs: Vec<(usize, Consulted)> = Vec::new();
        for target in 0..self.targets.len() {
            let same = runs
                .iter()
                .find(|(other, consulted)| self.agree(*other, target, consulted));
            if let Some((other, _)) = same {
                scans.push(scans[*other].clone());
                continue;
            }
            let mut reader = Reader::new(self, target, source);
            reader.read_source(text)?;
            if reader.expander.counter > 0 {
                // `__COUNTER__` also counts its uses in the statements that were skipped.
                reader = Reader::new(self, target, source);
                reader.skims = false;
                reader.read_source(text)?;
            }
            let (scan, consulted) = reader.into_scan();
            let equal = scans.iter().find(|earlier| ***earlier == scan).cloned();
            scans.push(equal.unwrap_or_else(|| Arc::new(scan)));
            runs.push((target, consulted));
        }
        Ok(scans)
    }

    /// Whether a scan for target `a` holds for `b`, as they agree on all that it consulted.
    fn agree(&self, a: usize, b: usize, consulted: &Consulted) -> bool {
        let (first, second) = (&self.targets[a], &self.targets[b]);
        first.language == second.language
            && first.symbols == second.symbols
            && (!consulted.search_path || first.search == second.search)
            && self.macros.agree(a, b, &consulted.macros)
    }

    /// Every statement that the front end sees for the target with this index, includes too.
    pub fn statements(&self, source: &Path, target: usize) -> Result<Vec<Statement>> {
        files::with_source(source, |text| {
            Reader::new(self, target, source).into_statements(text)
        })
    }

    /// What the host's modules export, in the order of `SourceScan::provides`.
    pub fn exports(&self, source: &Path) -> Result<Vec<Exports>> {
        files::with_source(source, |text| {
            Reader::new(self, 0, source).into_exports(text)
        })
    }

    /// Like `exports`, for bytes that stand in for the contents of `source`.
    pub fn exports_of_bytes(&self, source: &Path, bytes: &[u8]) -> Result<Vec<Exports>> {
        Reader::new(self, 0, source).into_exports(&Text::new(source, bytes.into())?)
    }

    /// Whether preprocessing `source`, whatever its extension and the flags say, would let a
    /// predefined macro or one of `-D` change a statement, on any target.
    pub fn uses_macros(&self, source: &Path) -> Result<bool> {
        files::with_source(source, |text| {
            for target in 0..self.targets.len() {
                let reader = |has_macros| Reader::preprocessing(self, target, source, has_macros);
                let mut with_macros = reader(true);
                if with_macros.macros.occur_in(&text.bytes(false))
                    && with_macros.into_statements(text)? != reader(false).into_statements(text)?
                {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Whether the compiler has `module` built in, or in an intrinsic folder of that target.
    pub fn is_intrinsic(&self, module: &ModuleName, target: usize) -> bool {
        let options = &self.targets[target];
        let in_folder = |folder: &PathBuf| folder.join(format!("{module}.mod")).is_file();
        options.dialect.built_in_modules.contains(&module.as_str())
            || options.intrinsic_folders.iter().any(in_folder)
    }

    /// The absolute folders in which an include may be looked for, other than the folders of the
    /// source and of its includes. A file that appears in one of them can change a scan.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in self
            .targets
            .iter()
            .flat_map(|target| target.search.folders())
        {
            if !folders.contains(folder) {
                folders.push(folder.clone());
            }
        }
        folders
    }
}
