//! Keeps a target's variables as they are when it is built earlier than the Makefile would.
//!
//! A target inherits the target-specific variables of whichever target reaches it first. So with
//! `b.o: FFLAGS += -O0`, making b.o wait for a.o would compile a.o at -O0 too.

use super::{Survey, TargetId, Text, database::Database, inert::pattern};
use fortmod_scanner::{Diagnostic, Result, quote};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    sync::LazyLock,
};

/// A target-specific or pattern-specific assignment.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScopedVariable {
    /// The target or the pattern.
    pub scope: Text,
    pub name: String,
    /// As the right side of a `=`: it is still to be expanded.
    pub value: Text,
    pub appends: bool,
    pub is_private: bool,
    pub is_exported: bool,
}

/// What a makefile's text says of a scoped variable, and `make -p` does not: whether it is exported,
/// and the operator of a pattern's.
pub struct WrittenAssignment {
    name: String,
    is_exported: bool,
    is_for_pattern: bool,
    operator: Vec<u8>,
    value: Vec<u8>,
}

impl WrittenAssignment {
    pub fn all_in(text: &[u8]) -> impl Iterator<Item = Self> {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
            let modifiers = r"(?:(?:export|override|private)[ \t]+)*";
            pattern(&format!(
                r"(?m)^([^\t\n#][^\n]*?):[ \t]*({modifiers})([\w.-]+)[ \t]*([:+?]*)=[ \t]*([^\r\n#]*)"
            ))
        });
        ASSIGNMENT.captures_iter(text).map(|found| Self {
            is_for_pattern: found[1].iter().any(|byte| b"%$".contains(byte)),
            is_exported: memchr::memmem::find(&found[2], b"export").is_some(),
            name: String::from_utf8_lossy(&found[3]).into(),
            operator: found[4].into(),
            value: found[5].into(),
        })
    }
}

impl ScopedVariable {
    pub fn complete_from(&mut self, written: &[WrittenAssignment]) {
        let own = || written.iter().filter(|it| it.name == self.name);
        self.is_exported = own().any(|it| it.is_exported);
        if !self.scope().contains(&b'%') {
            return;
        }
        // Make prints each with `:=`, and with every `$` doubled.
        let mut value = self.value.as_ref().as_bytes().to_vec();
        let mut is_second = false;
        value.retain(|byte| {
            is_second = *byte == b'$' && !is_second;
            *byte != b'$' || is_second
        });
        let candidates = || own().filter(|it| it.is_for_pattern);
        let exact = candidates().find(|it| it.value == value);
        // The value differs from the text after `:=`, and in a template for `$(eval)`.
        let operator =
            exact.or_else(|| candidates().min_by_key(|it| !it.operator.starts_with(b":")));
        let operator = operator.map_or(&b"+"[..], |it| &it.operator);
        self.appends = operator == b"+";
        if !operator.starts_with(b":") {
            self.value = OsString::from_vec(value).into();
        }
    }

    pub fn scope(&self) -> &[u8] {
        self.scope.as_ref().as_bytes()
    }

    /// The variable that has its part in the real build, where .SHELLFLAGS is fortmod's.
    pub fn name_in_build(&self) -> &str {
        match &*self.name {
            ".SHELLFLAGS" => ".fortmod.flags",
            name => name,
        }
    }

    fn has_pattern_for(&self, target: &[u8]) -> bool {
        let Some(at) = memchr::memchr(b'%', self.scope()) else {
            return false;
        };
        let rest = target.strip_prefix(&self.scope()[..at]);
        let stem = rest.and_then(|rest| rest.strip_suffix(&self.scope()[at + 1..]));
        stem.is_some_and(|stem| !stem.is_empty())
    }
}

/// For each target that `goals` lead to, the assignments that hold for it in a serial build, from the
/// outermost to its own. They index `Database::variables`.
pub fn in_serial_build<'a>(
    database: &Database<'a>,
    goals: &[&'a [u8]],
) -> HashMap<&'a [u8], Vec<usize>> {
    let (mut holding, variables) = (HashMap::new(), &database.variables);
    if variables.is_empty() {
        return holding;
    }
    let (mut by_target, mut patterns) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for (index, variable) in variables.iter().enumerate() {
        if variable.scope().contains(&b'%') {
            patterns.push(index);
        } else {
            by_target.entry(variable.scope()).or_default().push(index);
        }
    }
    let mut pending = Vec::from_iter(goals.iter().rev().map(|goal| (*goal, Vec::new())));
    while let Some((target, mut own)) = pending.pop() {
        if holding.contains_key(target) {
            continue;
        }
        own.extend((patterns.iter()).filter(|index| variables[**index].has_pattern_for(target)));
        own.extend(by_target.get(target).into_iter().flatten());
        let mut inherited = own.clone();
        inherited.retain(|index: &usize| !variables[*index].is_private);
        if let Some(rule) = database.rules.get(target) {
            let before = rule.prerequisites.iter().chain(&rule.order_only);
            pending.extend(before.rev().map(|name| (*name, inherited.clone())));
        }
        holding.insert(target, own);
    }
    holding
}

/// Rules that give each of `targets` the variables of a serial build, still to be expanded. They
/// take the value of each scoped variable from `.fortmod.value.INDEX`.
pub fn assignments(survey: &Survey, targets: &BTreeSet<TargetId>) -> Result<Vec<u8>> {
    let variables = &survey.scoped_variables;
    let names = BTreeSet::from_iter(variables.iter().map(ScopedVariable::name_in_build));
    let mut text = Vec::new();
    if targets.is_empty() {
        return Ok(text);
    }
    if let Some(gap) = survey
        .gap()
        .filter(|_| survey.unanswered.is_some() && !names.is_empty())
    {
        let message = format!(
            "cannot keep the target-specific variables of the objects that have to be built earlier: {gap}"
        );
        return Err(Diagnostic::unable(message)
            .help("add the lines that `fortmod audit` lists to the Makefile"));
    }
    for name in &names {
        text.extend(format!(
            "ifeq ($(flavor {name}),simple)\n.fortmod.global.{name} := $({name})\nelse\n\
             $(eval define .fortmod.global.{name}$(.fortmod.newline)$(value {name})$$(.fortmod.nothing)$(.fortmod.newline)endef)\nendif\n"
        ).bytes());
        for target in targets.iter().map(|id| &survey.targets[*id]) {
            let (mut value, mut export) = (format!("$(.fortmod.global.{name})"), "");
            let own = target.scoped_variables.iter();
            for index in own.filter(|index| variables[**index].name_in_build() == *name) {
                let piece = format!("$(.fortmod.value.{index})");
                value = if variables[*index].appends {
                    format!("$(call .fortmod.append,{value},{piece})")
                } else {
                    piece
                };
                if variables[*index].is_exported {
                    export = "export ";
                }
            }
            text.extend(quote::make(&target.name));
            text.extend(format!(": {export}override {name} = {value}\n").bytes());
        }
    }
    Ok(text)
}
