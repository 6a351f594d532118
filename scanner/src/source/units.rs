//! Follows the nesting of program units, and collects what they provide and require.

use super::{
    Nature, Provided, Required, SourceScan,
    cursor::Cursor,
    exports::Recorder,
    interest::Interest,
    statement::{self, End, Submodule},
};
use crate::{Location, ModuleName};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Module,
    Submodule,
    Program,
    /// Statements outside any unit: a main program, if an `end` follows.
    Loose,
    BlockData,
    Procedure,
    Interface,
}

struct Scope {
    kind: Kind,
    after_contains: bool,
}

pub struct Units {
    scopes: Vec<Scope>,
    scan: SourceScan,
    /// The index in `scan.requires`, and whether a module or submodule is among the readers.
    required: FxHashMap<(ModuleName, Nature, bool), (usize, bool)>,
    loose_start: Option<Location>,
    records_exports: bool,
    /// That of the open module.
    recorder: Option<Recorder>,
    interest: Interest,
}

impl Units {
    pub fn new(records_exports: bool) -> Self {
        Self {
            scopes: Vec::new(),
            scan: SourceScan::default(),
            required: FxHashMap::default(),
            loose_start: None,
            records_exports,
            recorder: None,
            interest: Interest::Everything,
        }
    }

    /// Whether a statement that starts with `text`, as it is written, can matter here.
    #[inline]
    pub fn wants(&self, text: &[u8], is_whole: bool) -> bool {
        self.interest.wants(text, is_whole)
    }

    pub fn take(&mut self, text: &[u8], at: &dyn Fn() -> Location) {
        self.recognise(Cursor::new(text), at);
        self.interest = match self.scopes.last() {
            Some(scope)
                if !scope.after_contains
                    && !matches!(scope.kind, Kind::Loose | Kind::Interface) =>
            {
                self.recorder
                    .as_ref()
                    .map_or(Interest::Structure, Recorder::interest)
            }
            _ => Interest::Everything,
        };
    }

    fn recognise(&mut self, text: Cursor, at: &dyn Fn() -> Location) {
        if self.scopes.is_empty() {
            if self.open_unit(text, at) {
                return;
            }
            self.loose_start = Some(at());
            self.open(Kind::Loose);
        }
        let depth = self.scopes.len();
        let Scope {
            kind,
            after_contains,
        } = self.scopes[depth - 1];
        let holds_procedures = after_contains || kind == Kind::Interface;
        if let Some(used) = statement::use_statement(text) {
            self.require(
                ModuleName::new(used.module),
                used.nature,
                false,
                used.has_only,
                at,
            );
            if let (Some(recorder), 1) = (&mut self.recorder, depth) {
                recorder.use_statement(&used);
            }
        } else if let Some(end) = statement::end(text) {
            self.close(end, kind);
        } else if text.after("contains").is_some_and(Cursor::at_end) {
            self.scopes[depth - 1].after_contains = true;
        } else if let Some(generic) = statement::interface(text) {
            self.open(Kind::Interface);
            self.record(|recorder| recorder.open_interface(generic));
        } else if holds_procedures && let Some(subprogram) = statement::subprogram(text) {
            // The body of an interface block in a module's specification part is at depth 3.
            if subprogram.is_separate
                && self.scopes[0].kind == Kind::Module
                && depth <= 2
                && let Some(module) = self.scan.provides.last_mut()
            {
                module.declares_separate_procedure = true;
            }
            self.open(Kind::Procedure);
            self.record(|recorder| recorder.open_procedure(Some(&subprogram)));
        } else if after_contains && is_module_procedure(text) {
            self.open(Kind::Procedure);
            self.record(|recorder| recorder.open_procedure(None));
        } else if !holds_procedures && self.starts_afresh(text, kind) {
            self.close_all();
            self.open_unit(text, at);
        } else {
            self.record(|recorder| recorder.other(text));
        }
    }

    /// Recovers from text that is no whole program unit, such as a fragment for inclusion.
    fn starts_afresh(&self, text: Cursor, kind: Kind) -> bool {
        let is_untyped = |found: statement::Subprogram| found.prefix.at_end();
        statement::module(text).is_some()
            || (kind == Kind::Loose && statement::subprogram(text).is_some_and(is_untyped))
    }

    fn record(&mut self, step: impl FnOnce(&mut Recorder)) {
        self.recorder.as_mut().map(step);
    }

    fn open(&mut self, kind: Kind) {
        let after_contains = false;
        self.scopes.push(Scope {
            kind,
            after_contains,
        });
    }

    fn open_unit(&mut self, text: Cursor, at: &dyn Fn() -> Location) -> bool {
        if let Some(name) = statement::module(text) {
            self.open(Kind::Module);
            self.provide(ModuleName::new(name), at);
            self.recorder = self.records_exports.then(Recorder::default);
        } else if let Some(Submodule {
            ancestor,
            parent,
            name,
        }) = statement::submodule(text)
        {
            self.open(Kind::Submodule);
            self.provide(ModuleName::submodule(ancestor, name), at);
            let parent = parent.map(|parent| ModuleName::submodule(ancestor, parent));
            for module in parent.into_iter().chain([ModuleName::new(ancestor)]) {
                self.require(module, Nature::NonIntrinsic, true, false, at);
            }
        } else if statement::subprogram(text).is_some() {
            self.open(Kind::Procedure);
        } else if statement::is_program(text) {
            self.open(Kind::Program);
            self.scan.main_program.get_or_insert_with(at);
        } else if statement::is_block_data(text) {
            self.open(Kind::BlockData);
            self.scan.has_block_data = true;
        } else {
            return false;
        }
        true
    }

    fn close(&mut self, end: End, kind: Kind) {
        match (end, kind) {
            (End::Type, _) => {
                if let Some(scope) = self.scopes.last_mut() {
                    scope.after_contains = false;
                }
                self.record(Recorder::close_type);
            }
            (End::Bare | End::Program, Kind::Loose) => {
                self.scan.main_program = self.scan.main_program.take().or(self.loose_start.take());
                self.close_all();
            }
            (End::Module | End::Program, _)
            | (End::Bare, Kind::Module | Kind::Submodule | Kind::Program)
            | (End::Bare | End::BlockData, Kind::BlockData)
            | (End::Procedure, Kind::Loose) => self.close_all(),
            (End::Bare | End::Procedure, Kind::Procedure) | (End::Interface, Kind::Interface) => {
                self.scopes.pop();
                self.record(Recorder::close);
            }
            _ => {}
        }
    }

    fn close_all(&mut self) {
        self.scopes.clear();
        if let (Some(recorder), Some(module)) =
            (self.recorder.take(), self.scan.provides.last_mut())
        {
            module.exports = recorder.into_exports();
        }
    }

    fn provide(&mut self, name: ModuleName, at: &dyn Fn() -> Location) {
        self.scan.provides.push(Provided {
            name,
            at: at(),
            declares_separate_procedure: false,
            exports: Default::default(),
        });
    }

    fn require(
        &mut self,
        name: ModuleName,
        nature: Nature,
        as_parent: bool,
        has_only: bool,
        at: &dyn Fn() -> Location,
    ) {
        let requires = &mut self.scan.requires;
        let entry = self.required.entry((name.clone(), nature, as_parent));
        let (index, in_module) = entry.or_insert_with(|| {
            requires.push(Required {
                name,
                at: at(),
                nature,
                as_parent,
                only_by_name: true,
            });
            (requires.len() - 1, false)
        });
        requires[*index].only_by_name &= has_only;
        *in_module |= matches!(self.scopes[0].kind, Kind::Module | Kind::Submodule);
    }

    pub fn into_scan(mut self) -> SourceScan {
        self.close_all();
        let mut scan = self.scan;
        let own: FxHashSet<_> = scan.provides.iter().map(|module| &module.name).collect();
        let is_own = |name: &ModuleName, nature| nature != Nature::Intrinsic && own.contains(name);
        scan.uses_own_modules = (self.required.iter())
            .any(|((name, nature, _), (_, in_module))| *in_module && is_own(name, *nature));
        scan.requires
            .retain(|required| !is_own(&required.name, required.nature));
        scan.requires.shrink_to_fit();
        scan.provides.shrink_to_fit();
        scan
    }
}

fn is_module_procedure(text: Cursor) -> bool {
    let rest = text
        .after("module")
        .and_then(|rest| rest.after("procedure"));
    rest.and_then(Cursor::last_name).is_some()
}
