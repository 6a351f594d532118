//! Collects what a source's program units provide and require.

use super::{
    Nature, Provided, Required, SourceScan,
    cursor::Cursor,
    exports::{Exports, Recorder},
    interest::Interest,
    nesting::{Event, Heading, Nesting, ScopeKind},
    statement::{self, Submodule},
};
use crate::{Location, ModuleName};
use rustc_hash::FxHashSet;

pub struct Units {
    nesting: Nesting,
    collector: Collector,
    interest: Interest,
}

#[derive(Default)]
struct Collector {
    scan: SourceScan,
    /// For each (module, nature, as_parent), whether a module or submodule is among its users.
    required: FxHashSet<(ModuleName, Nature, bool)>,
    /// The kind of the program unit that is open.
    unit: Option<ScopeKind>,
    /// Where that unit starts, if it has no heading.
    implicit_start: Option<Location>,
    has_whole_unit: bool,
    has_abandoned_unit: bool,
    lists_module_uses: bool,
    /// One for each of `scan.provides` that has ended. None unless they are asked for.
    exports: Option<Vec<Exports>>,
    /// Takes the statements of the open module.
    recorder: Option<Recorder>,
}

impl Units {
    pub fn new(lists_module_uses: bool) -> Self {
        Self {
            nesting: Nesting::default(),
            collector: Collector {
                lists_module_uses,
                ..Collector::default()
            },
            interest: Interest::Everything,
        }
    }

    pub fn recording_exports() -> Self {
        let mut units = Self::new(false);
        units.collector.exports = Some(Vec::new());
        units
    }

    /// Which statements can matter next.
    #[inline]
    pub fn interest(&self) -> Interest {
        self.interest
    }

    pub fn take(&mut self, text: &[u8], at: &dyn Fn() -> Location) {
        let collector = &mut self.collector;
        let mut collect = |event, depth| collector.take(event, depth, at);
        self.nesting.take(Cursor::new(text), &mut collect);
        self.interest = match (&collector.recorder, self.nesting.holds_procedures()) {
            _ if self.nesting.is_outside_units() => Interest::Everything,
            (Some(_), true) => Interest::Everything,
            (Some(recorder), false) => recorder.interest(),
            (None, true) => Interest::Headings,
            (None, false) => Interest::Structure,
        };
    }

    pub fn into_exports(mut self) -> Vec<Exports> {
        self.collector.end_unit(false);
        self.collector.exports.unwrap_or_default()
    }

    pub fn into_scan(mut self) -> SourceScan {
        self.collector.end_unit(false);
        let Collector {
            mut scan,
            required,
            has_whole_unit,
            has_abandoned_unit,
            ..
        } = self.collector;
        scan.is_fragment = has_abandoned_unit && !has_whole_unit;
        let own: FxHashSet<_> = scan.provides.iter().map(|module| &module.name).collect();
        let is_own = |name: &ModuleName, nature| nature != Nature::Intrinsic && own.contains(name);
        scan.uses_own_modules = required
            .iter()
            .any(|(name, nature, _)| is_own(name, *nature));
        scan.requires
            .retain(|required| !is_own(&required.name, required.nature));
        scan.requires.shrink_to_fit();
        scan.provides.shrink_to_fit();
        scan.provides
            .iter_mut()
            .for_each(|module| module.uses.shrink_to_fit());
        scan
    }
}

impl Collector {
    fn take(&mut self, event: Event, depth: usize, at: &dyn Fn() -> Location) {
        // Interface bodies, which define nothing, have a depth of at least 3.
        if let (Event::Open(Heading::Subprogram(subprogram)), ..=2) = (&event, depth) {
            let label = subprogram.binding_label().map(|label| (label, at()));
            self.scan.binding_labels.extend(label);
        }
        match (event, &mut self.recorder) {
            (Event::Open(heading), _) if depth == 1 => self.open_unit(heading, at),
            (Event::Open(heading), _) => self.open_inner(heading, depth),
            (Event::Close, _) if depth == 1 => self.end_unit(true),
            (Event::Abandon, _) if depth == 1 => self.end_unit(false),
            (Event::Use(used), recorder) => {
                if let (Some(recorder), 1) = (recorder, depth) {
                    recorder.use_statement(&used);
                }
                let name = ModuleName::new(used.module);
                if self.lists_module_uses
                    && (self.unit, depth) == (Some(ScopeKind::Module), 1)
                    && used.nature != Nature::Intrinsic
                    && let Some(module) = self.scan.provides.last_mut()
                {
                    module.uses.push(name.clone());
                }
                self.require(name, used.nature, false, at);
            }
            (Event::Close | Event::Abandon, Some(recorder)) => recorder.close(),
            (Event::EndType, Some(recorder)) => recorder.close_type(),
            (Event::Other(text), Some(recorder)) => recorder.other(text),
            (Event::Other(text), None) if self.unit == Some(ScopeKind::Procedure) => {
                let entry = statement::entry(text).map(|name| (name.into(), at()));
                self.scan.external_procedures.extend(entry);
            }
            _ => {}
        }
    }

    fn open_unit(&mut self, heading: Heading, at: &dyn Fn() -> Location) {
        self.unit = Some(heading.kind());
        match heading {
            Heading::Module(name) => {
                self.provide(ModuleName::new(name), at);
                self.recorder = self.exports.is_some().then(Recorder::default);
            }
            Heading::Submodule(Submodule {
                ancestor,
                parent,
                name,
            }) => {
                self.provide(ModuleName::submodule(ancestor, name), at);
                let parent = parent.map(|parent| ModuleName::submodule(ancestor, parent));
                for module in parent.into_iter().chain([ModuleName::new(ancestor)]) {
                    self.require(module, Nature::NonIntrinsic, true, at);
                }
            }
            Heading::Program(Some(_)) => drop(self.scan.main_program.get_or_insert_with(at)),
            Heading::Program(None) => self.implicit_start = Some(at()),
            Heading::BlockData(_) => self.scan.has_block_data = true,
            Heading::Subprogram(subprogram) => {
                self.scan
                    .external_procedures
                    .push((subprogram.name.into(), at()));
            }
            Heading::SeparateBody(_) | Heading::Interface(_) => {}
        }
    }

    fn open_inner(&mut self, heading: Heading, depth: usize) {
        // A module's procedures have depth 2, and the bodies in its interface blocks depth 3.
        if let Heading::Subprogram(subprogram) = &heading
            && subprogram.is_separate
            && depth <= 3
            && self.unit == Some(ScopeKind::Module)
            && let Some(module) = self.scan.provides.last_mut()
        {
            module.declares_separate_procedure = true;
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.open(&heading);
        }
    }

    fn end_unit(&mut self, is_whole: bool) {
        self.unit = None;
        let implicit_start = self.implicit_start.take();
        if is_whole {
            self.has_whole_unit = true;
            self.scan.main_program = self.scan.main_program.take().or(implicit_start);
        } else if implicit_start.is_some() {
            self.has_abandoned_unit = true;
        }
        if let Some(exports) = &mut self.exports {
            exports.extend(self.recorder.take().map(Recorder::into_exports));
            exports.resize_with(self.scan.provides.len(), Exports::default);
        }
    }

    fn provide(&mut self, name: ModuleName, at: &dyn Fn() -> Location) {
        self.scan.provides.push(Provided {
            name,
            at: at(),
            declares_separate_procedure: false,
            uses: Vec::new(),
        });
    }

    fn require(
        &mut self,
        name: ModuleName,
        nature: Nature,
        as_parent: bool,
        at: &dyn Fn() -> Location,
    ) {
        if self.required.insert((name.clone(), nature, as_parent)) {
            self.scan.requires.push(Required {
                name,
                at: at(),
                nature,
                as_parent,
            });
        }
    }
}
