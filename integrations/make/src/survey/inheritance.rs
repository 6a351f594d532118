//! Keeps a target's variables as they are when it is built earlier than the Makefile would.
//!
//! A target inherits the target-specific variables of whichever target reaches it first. So with
//! `b.o: FFLAGS += -O0`, making b.o wait for a.o would compile a.o at -O0 too.

use super::{Survey, TargetId, database::Database, scoped_variable::ScopedVariable};
use fortmod_scanner::{Diagnostic, Result, quote};
use std::collections::{BTreeSet, HashMap};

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
