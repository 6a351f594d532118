//! Keeps a target's variables as they are when it is built earlier than the Makefile would.
//!
//! A target inherits the target-specific variables of whichever target reaches it first. So with
//! `b.o: FFLAGS += -O0`, making b.o wait for a.o would compile a.o at -O0 too.

use super::{
    Survey, TargetId,
    dry_run::{MARK, NEW_LINE},
};
use crate::fragment::escape_bytes;
use std::{collections::BTreeSet, os::unix::ffi::OsStrExt};

/// Rules for a dry run, which give `targets` a recipe that prints their variables.
pub fn questions(survey: &Survey, targets: &BTreeSet<TargetId>) -> Vec<u8> {
    let print = format!(
        "$(foreach .fortmod.name,{},$(info {MARK}V$(.fortmod.name)=$(subst $(.fortmod.newline),{NEW_LINE},$($(.fortmod.name)))))",
        survey.target_variables.join(" ")
    );
    let name = |id: &TargetId| escape_bytes(survey.targets[*id].name.as_os_str().as_bytes());
    let mut text = Vec::new();
    for id in targets
        .iter()
        .filter(|id| !survey.targets[**id].is_double_colon)
    {
        // The new recipe displaces a pattern rule, and with it that rule's prerequisites and stem.
        let target = &survey.targets[*id];
        let prerequisites = Vec::from_iter(target.prerequisites.iter().map(name)).join(&b' ');
        let recipe = match target.recipe.as_ref().map_or("", |recipe| &recipe.stem) {
            "" => print.clone(),
            stem => format!("$(foreach *,{stem},{print})"),
        };
        text.extend(
            [
                &name(id)[..],
                b": ",
                &prerequisites,
                b" ; : ",
                recipe.as_bytes(),
                b"\n",
            ]
            .concat(),
        );
    }
    text
}

/// Rules that fix the values which the dry run of `questions` has printed.
pub fn assignments(answers: &Survey) -> Vec<u8> {
    let mut text = Vec::new();
    for (id, recipe) in answers.recipes() {
        let target = escape_bytes(answers.targets[id].name.as_os_str().as_bytes());
        for (variable, value) in &recipe.values {
            text.extend(
                [
                    &target[..],
                    b": override ",
                    variable.as_bytes(),
                    b" := ",
                    &literal(value),
                    b"\n",
                ]
                .concat(),
            );
        }
    }
    text
}

/// The right side of a `:=` that gives exactly `value`.
fn literal(value: &[u8]) -> Vec<u8> {
    let mut text = b"$(.fortmod.nothing)".to_vec();
    for byte in value {
        match byte {
            b'$' => text.extend(b"$$"),
            b'#' => text.extend(b"$(.fortmod.hash)"),
            b'\\' => text.extend(b"\\$(.fortmod.nothing)"),
            _ if char::from(*byte) == NEW_LINE => text.extend(b"$(.fortmod.newline)"),
            _ => text.push(*byte),
        }
    }
    text
}
