//! A small project as data, and the edits that can be made to it.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Import {
    Whole,
    /// Only what the importer's own code names.
    Only,
    Renaming,
}

/// Each field is one thing that an edit can change. `render` shows what it means.
#[derive(Clone, Default)]
pub struct Module {
    pub id: usize,
    pub spelling: u8,
    pub imports: Vec<(usize, Import)>,
    pub constant: u8,
    pub device_constant: u8,
    pub wide_kind: bool,
    pub padding: u8,
    pub default_value: u8,
    pub spare_constants: u8,
    pub spare_type: bool,
    pub spare_procedure: bool,
    pub spare_variable: bool,
    pub by_value: bool,
    pub body_counts_calls: bool,
    pub factor: u8,
    pub generic_for_reals: bool,
    pub other_operator: bool,
    pub defined_assignment: bool,
    pub other_binding: bool,
    pub more_bindings: u8,
    /// Which of two procedures writes the type, if any.
    pub defined_output: u8,
    pub private_components: u8,
    pub finalised: bool,
    pub captures_intrinsic: bool,
    pub takes_local_name: bool,
    pub hides_constant: bool,
    pub private_by_default: bool,
    pub common_gap: u8,
    pub equivalent_to: u8,
    pub binding_label: u8,
    pub thread_private: bool,
    pub declare_target: bool,
    pub uses_ieee: bool,
    pub uses_class_star: bool,
    pub included_value: u8,
    pub has_submodule: bool,
    pub submodule_value: u8,
    pub comments: u8,
}

#[derive(Clone)]
pub struct Model {
    /// Each imports only earlier ones.
    pub modules: Vec<Module>,
    pub next_id: usize,
    pub macro_value: u8,
    /// The name by which users know each module, which lags behind a careless rename.
    pub known_spellings: Vec<u8>,
}

fn import(random: &mut Rng) -> Import {
    [
        Import::Whole,
        Import::Whole,
        Import::Only,
        Import::Only,
        Import::Renaming,
    ][random.usize(..5)]
}

impl Model {
    pub fn new(random: &mut Rng) -> Self {
        let mut model = Self {
            modules: Vec::new(),
            next_id: 0,
            macro_value: 0,
            known_spellings: Vec::new(),
        };
        (0..4).for_each(|_| model.add_module(random));
        model
    }

    fn add_module(&mut self, random: &mut Rng) {
        let earlier = self.modules.iter().rev().take(2).enumerate();
        let imports = earlier
            .filter_map(|(back, other)| {
                let is_used = back == 0 || random.bool();
                Some((other.id, is_used.then(|| import(random))?))
            })
            .collect();
        self.modules.push(Module {
            id: self.next_id,
            imports,
            private_by_default: random.bool(),
            ..Module::default()
        });
        self.known_spellings.push(0);
        self.next_id += 1;
    }

    /// Returns what it did.
    pub fn edit(&mut self, random: &mut Rng) -> String {
        // The early modules have the most users.
        let index = random
            .usize(..self.modules.len())
            .min(random.usize(..self.modules.len()));
        let module = &mut self.modules[index];
        let id = module.id;
        let what = match random.usize(..50) {
            choice @ ..42 => module.edit(choice, random),
            42 | 43 => {
                module
                    .imports
                    .iter_mut()
                    .for_each(|(_, style)| *style = import(random));
                "imports"
            }
            44 => {
                module.spelling += 1;
                self.known_spellings[id] = module.spelling;
                "rename"
            }
            45 => {
                module.spelling += 1;
                "rename that leaves the users behind"
            }
            46 | 47 => {
                self.macro_value = (self.macro_value + 1) % 4;
                "macro"
            }
            _ if self.modules.len() < 4 || (self.modules.len() < 5 && random.bool()) => {
                self.add_module(random);
                "file added"
            }
            _ => {
                self.modules.remove(index);
                if random.u8(..4) > 0 {
                    self.modules
                        .iter_mut()
                        .for_each(|user| user.imports.retain(|(other, _)| *other != id));
                }
                "file removed"
            }
        };
        format!("{what}, module {id}")
    }
}

impl Module {
    fn edit(&mut self, choice: usize, random: &mut Rng) -> &'static str {
        macro_rules! change {
            (numbers: $($number:ident),*; switches: $($switch:ident),*) => {{
                let mut choices = 0..;
                $(if choices.next() == Some(choice) {
                    self.$number = (self.$number + random.u8(1..4)) % 4;
                    return stringify!($number);
                })*
                $(if choices.next() == Some(choice) {
                    self.$switch = !self.$switch;
                    return stringify!($switch);
                })*
            }};
        }
        change!(
            numbers: constant, device_constant, padding, default_value, spare_constants, spare_constants, factor,
                common_gap, equivalent_to, binding_label, included_value, submodule_value, comments,
                more_bindings, defined_output, private_components;
            switches: wide_kind, spare_type, spare_procedure, spare_variable, by_value, body_counts_calls,
                generic_for_reals, other_operator, other_operator, defined_assignment, other_binding, finalised,
                captures_intrinsic, takes_local_name, hides_constant, private_by_default, thread_private,
                declare_target, uses_ieee, uses_class_star, has_submodule
        );
        self.spare_constants = (self.spare_constants + 1) % 4;
        "spare_constants"
    }
}
