//! flang's fingerprint: each target's HLFIR, the first form into which a source is lowered.
//!
//! Lowering declares every constant and variable that a `use` makes visible. One that no code
//! refers to reaches the object only as debug information, so without `-g` it is left out.

use super::Fingerprinted;
use crate::{Phase, listing::Listing, plan::Plan, staging::StagedJobs, workspace::Workspace};
use fortmod_scanner::{Digest, Result, files, words};
use std::collections::HashMap;

pub fn take(
    plan: &Plan,
    workspace: &Workspace,
    listing: &Listing,
) -> Result<Option<Fingerprinted>> {
    let mut staged = StagedJobs::new(plan, workspace, listing, Phase::Modules)?;
    let mut files_to_read = Vec::new();
    for (job, _) in staged.jobs.iter_mut().filter(|(job, _)| job.analyses()) {
        let path = workspace
            .folder
            .join(format!("{}.mlir", files_to_read.len()));
        let has_debug_information = job
            .words
            .iter()
            .any(|word| words::starts_with(word, "-debug-info-kind"));
        *job = job.doing(&["-emit-hlfir"]);
        job.append(&["-o".as_ref(), path.as_path()]);
        if has_debug_information {
            job.append(&["-mmlir", "--mlir-print-debuginfo"]);
        }
        files_to_read.push((path, has_debug_information));
    }
    let products = staged.run(&[])?;
    if products.output.status != 0 || !products.output.stdout.is_empty() {
        return Ok(None);
    }
    let mut digests = Vec::new();
    for (path, has_debug_information) in files_to_read {
        let bytes = files::read(&path)?;
        digests.push(match str::from_utf8(&bytes) {
            Ok(text) if !has_debug_information => {
                Digest::of(without_unused_imports(text).as_bytes())
            }
            _ => Digest::of(&bytes),
        });
    }
    Ok(Some(Fingerprinted {
        fingerprint: Digest::of_value(&digests),
        modules: products.modules,
    }))
}

fn without_unused_imports(text: &str) -> String {
    // An operation of the module itself, such as a function, is indented by two blanks.
    let starts_operation = |line: &str| {
        line.strip_prefix("  ")
            .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
    };
    let lines: Vec<_> = text.lines().collect();
    let operations = lines.chunk_by(|_, next| !starts_operation(next));
    let operations: Vec<_> = operations.map(without_unused_values).collect();
    let mut mentions = HashMap::new();
    for name in operations
        .iter()
        .flat_map(|operation| names(operation, '@'))
    {
        *mentions.entry(name).or_insert(0) += 1;
    }
    let is_unused_import = |operation: &str| {
        // Another unit's global has no body. Attributes, such as `declare target`, have effects.
        operation.starts_with("  fir.global @")
            && operation.lines().count() == 1
            && !operation.contains("omp.")
            && !operation.contains("acc.")
            && !operation.contains("cuf.")
            && names(operation, '@')
                .next()
                .is_some_and(|name| mentions[name] == 1)
    };
    operations
        .iter()
        .filter(|operation| !is_unused_import(operation))
        .map(String::as_str)
        .collect()
}

/// Drops the declarations of globals that nothing uses, and numbers the other values afresh.
fn without_unused_values(lines: &[&str]) -> String {
    let mut mentions = HashMap::new();
    for name in lines.iter().flat_map(|line| names(line, '%')) {
        *mentions.entry(name).or_insert(0) += 1;
    }
    let mut kept = Vec::new();
    for line in lines.iter().rev() {
        let is_unused = only_names_a_global(line)
            && names(line, '%')
                .next()
                .is_some_and(|name| mentions[name] == 1);
        if is_unused {
            for name in names(line, '%') {
                mentions.entry(name).and_modify(|count| *count -= 1);
            }
        } else {
            kept.push(*line);
        }
    }
    let (mut numbers, mut text) = (HashMap::new(), String::new());
    for line in kept.into_iter().rev() {
        // A `%` inside quotes is a character of a constant.
        let (code, quoted) = line.split_at(line.find('"').unwrap_or(line.len()));
        let mut parts = code.split('%');
        text += parts.next().unwrap_or_default();
        for part in parts {
            let (name, rest) = part.split_at(name_length(part));
            let next = numbers.len();
            text += &format!("%v{}{rest}", numbers.entry(name).or_insert(next));
        }
        text += quoted;
        // Values after a quote keep their names, so the numbers that those stand for go in too.
        for name in names(quoted, '%') {
            text += &format!(" {:?}", numbers.get(name));
        }
        text.push('\n');
    }
    text
}

/// Whether the line computes only a global's address, shape or length, which has no effect.
fn only_names_a_global(line: &str) -> bool {
    let Some((_, operation)) = line
        .split_once(" = ")
        .filter(|(results, _)| results.matches('%').count() == 1)
    else {
        return false;
    };
    let name = operation.split([' ', '(']).next().unwrap_or_default();
    let is_module_entity = || {
        let unique_name = operation
            .split_once("uniq_name = \"_QM")
            .and_then(|(_, rest)| rest.split('"').next());
        // `F` stands before the name of a procedure, whose local this would be.
        unique_name.is_some_and(|name| !name.contains('F'))
    };
    matches!(
        name,
        "arith.constant" | "fir.address_of" | "fir.shape" | "fir.shape_shift"
    ) || (name == "hlfir.declare" && is_module_entity())
}

/// The names after each `sigil`: `%` marks a value, and `@` a global.
fn names(text: &str, sigil: char) -> impl Iterator<Item = &str> {
    text.split(sigil)
        .skip(1)
        .map(|rest| &rest[..name_length(rest)])
}

fn name_length(text: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$-".contains(c))
        .unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::without_unused_imports;

    fn lowered(globals: &[&str], stored_in: &str) -> String {
        let mut text = String::from("module {\n  func.func @f() {\n");
        for (n, name) in globals.iter().enumerate() {
            let (address, declared) = (2 * n, 2 * n + 1);
            text += &format!("    %{address} = fir.address_of(@_QMmE{name}) : i\n");
            text += &format!(
                "    %{declared}:2 = hlfir.declare %{address} {{uniq_name = \"_QMmE{name}\"}}\n"
            );
        }
        let target = 2 * globals.iter().position(|name| *name == stored_in).unwrap() + 1;
        text += &format!("    fir.call @g(%{target}#0)\n  }}\n");
        for name in globals {
            text += &format!("  fir.global @_QMmE{name} : i32\n");
        }
        without_unused_imports(&(text + "  func.func private @g(i)\n}\n"))
    }

    #[test]
    fn an_import_counts_only_if_code_refers_to_it() {
        assert_eq!(lowered(&["v"], "v"), lowered(&["a", "v", "z"], "v"));
        assert_ne!(lowered(&["a", "v"], "v"), lowered(&["a", "v"], "a"));
    }

    #[test]
    fn a_percent_sign_in_a_constant_is_text() {
        let constant = |text| {
            without_unused_imports(&format!(
                "  g {{\n    %0 = fir.string_lit \"{text}\"\n  }}\n"
            ))
        };
        assert_ne!(constant("%a"), constant("%b"));
    }
}
