//! Reads the rules that `make -p` prints.

use super::scoped_variable::ScopedVariable;
use crate::{recipe::is_compiler_output, text::pattern};
use regex::bytes::Regex;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::PathBuf,
    sync::LazyLock,
};

/// The starts of the lines that say where the variable on the next line comes from.
const ORIGINS: [&str; 4] = [
    "# makefile",
    "# 'override'",
    "# command line",
    "# environment",
];

#[derive(Debug, Default, PartialEq)]
pub struct Rule<'a> {
    pub prerequisites: Vec<&'a [u8]>,
    pub order_only: Vec<&'a [u8]>,
    /// The other targets of its pattern rule.
    pub also_makes: Vec<&'a [u8]>,
    pub is_phony: bool,
    pub is_double_colon: bool,
    /// Make removes it when it ends.
    pub is_intermediate: bool,
    /// For each command of its recipe, whether it starts with `-`.
    pub ignores_errors: Vec<bool>,
    /// Its recipe names `$?`.
    pub takes_newer_prerequisites: bool,
}

#[derive(Default)]
pub struct Database<'a> {
    /// With the prerequisites that implicit rules have added.
    pub rules: HashMap<&'a [u8], Rule<'a>>,
    /// Those of patterns are in the order in which Make applies them.
    pub variables: Vec<ScopedVariable>,
    pub vpath: BTreeSet<PathBuf>,
}

impl<'a> Database<'a> {
    pub fn parse(lines: &[&'a [u8]]) -> Self {
        let section = |title: &str, next: &str| {
            let start = lines
                .iter()
                .rposition(|line| line.starts_with(title.as_bytes()));
            let rest = &lines[start.unwrap_or(lines.len())..];
            let end = rest
                .iter()
                .position(|line| line.starts_with(next.as_bytes()));
            &rest[..end.unwrap_or(rest.len())]
        };
        let mut database = Self::default();
        let patterns = section("# Pattern-specific Variable Values", "# Directories");
        for entry in patterns.split(|line| line.is_empty()) {
            if let [pattern, rest @ ..] = entry {
                let variable = variable(rest, pattern.strip_suffix(b" :"));
                database.variables.extend(variable);
            }
        }
        for pair in section("# VPATH Search Paths", "# strcache").windows(2) {
            if pair[0].starts_with(b"# General ") || pair[1].starts_with(b"vpath ") {
                let list = pair[1]
                    .rsplit(|byte| *byte == b' ')
                    .next()
                    .unwrap_or_default();
                database
                    .vpath
                    .extend(std::env::split_paths(OsStr::from_bytes(list)));
            }
        }
        let (files, mut last) = (section("# Files", "# files hash-table stats"), &b""[..]);
        for at in 1..files.len() {
            let (line, next) = (files[at - 1], files[at]);
            if let Some(variable) = variable(&files[at - 1..], None) {
                database.variables.push(variable);
            } else if next.starts_with(b"#  ") && !line.starts_with(b"#") {
                // Only a rule is followed by the indented notes on a file.
                last = database.add_rule(line);
            } else if let Some(rule) = database.rules.get_mut(last) {
                rule.add_note(line, next);
            }
        }
        for name in database
            .rules
            .remove(&b".PHONY"[..])
            .unwrap_or_default()
            .prerequisites
        {
            database.rules.entry(name).or_default().is_phony = true;
        }
        database
    }

    /// The prerequisites of objects, and theirs in turn.
    pub fn behind_objects(&self) -> HashSet<&'a [u8]> {
        let is_object = |name: &&&[u8]| is_compiler_output(OsStr::from_bytes(name).as_ref());
        let (mut pending, mut found) = (
            Vec::from_iter(self.rules.keys().filter(is_object)),
            HashSet::new(),
        );
        while let Some(name) = pending.pop() {
            let before = self
                .rules
                .get(name)
                .into_iter()
                .flat_map(|rule| &rule.prerequisites);
            pending.extend(before.filter(|name| found.insert(**name)));
        }
        found
    }

    /// Returns the target's name.
    fn add_rule(&mut self, line: &'a [u8]) -> &'a [u8] {
        let ends_name = |at: &usize| matches!(line[*at..], [b':'] | [b':', b' ' | b':', ..]);
        let Some(colon) = (0..line.len()).find(ends_name) else {
            return line;
        };
        let rule = self.rules.entry(&line[..colon]).or_default();
        rule.is_double_colon = line[colon..].starts_with(b"::");
        let mut names = line[colon..]
            .split(|byte| *byte == b' ')
            .skip(1)
            .filter(|name| !name.is_empty());
        rule.prerequisites
            .extend(names.by_ref().take_while(|name| *name != b"|"));
        rule.order_only.extend(names);
        &line[..colon]
    }
}

impl<'a> Rule<'a> {
    fn add_note(&mut self, line: &'a [u8], next: &[u8]) {
        if let Some(names) = line.strip_prefix(b"#  Also makes: ") {
            self.also_makes.extend(names.split(|byte| *byte == b' '));
        }
        self.is_intermediate |= line.starts_with(b"#  File is an intermediate");
        let forms = ["$?", "$(?", "${?"].map(str::as_bytes);
        self.takes_newer_prerequisites |= next.starts_with(b"\t")
            && forms
                .iter()
                .any(|form| memchr::memmem::find_iter(next, form).any(|at| next[at - 1] != b'$'));
        if next.starts_with(b"\t") && !line.ends_with(b"\\") && !only_calls_a_function(next) {
            let mut prefix = next.iter().take_while(|byte| b"\t @+-".contains(byte));
            self.ignores_errors.push(prefix.any(|byte| *byte == b'-'));
        }
    }
}

/// Whether a recipe's line is one call that acts, and gives no command in a dry run.
fn only_calls_a_function(line: &[u8]) -> bool {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\s@+-]*\$[({](?:shell|file|eval|info|warning|error)\s"));
    let Some(start) = CALL.find(line) else {
        return false;
    };
    let (rest, mut depth) = (line[start.end()..].trim_ascii_end(), 1);
    let end = rest.iter().position(|byte| {
        depth += i32::from(b"({".contains(byte)) - i32::from(b")}".contains(byte));
        depth == 0
    });
    end.is_some_and(|at| at + 1 == rest.len())
}

/// From lines that start with its origin, and go on with `target: NAME += value`. A pattern's
/// variable has `#` in place of the target. Of Make's own, only those that choose the shell count.
fn variable(lines: &[&[u8]], of_pattern: Option<&[u8]>) -> Option<ScopedVariable> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"([\w-][\w.-]*|\.SHELLFLAGS)";
        pattern(&format!(
            r"^(?:#|(.*?):) (?:define {name}$|{name} ([:+]?)= (.*))"
        ))
    });
    let [origin, first, rest @ ..] = lines else {
        return None;
    };
    ORIGINS
        .iter()
        .find(|start| origin.starts_with(start.as_bytes()))?;
    let found = ASSIGNMENT.captures(first)?;
    let group = |index| found.get(index).map(|group| group.as_bytes());
    let scope = of_pattern.or(group(1))?;
    let is_of_value = |line: &&[u8]| match group(2) {
        Some(_) => *line != b"endef",
        None => !line.starts_with(b"#") && !line.starts_with(&[scope, b":"].concat()),
    };
    let more = rest.iter().copied().take_while(is_of_value);
    let value = Vec::from_iter(group(5).into_iter().chain(more)).join(&b'\n');
    Some(ScopedVariable {
        scope: OsString::from_vec(scope.into()).into(),
        name: String::from_utf8_lossy(group(2).or(group(3))?).into(),
        value: OsString::from_vec(value).into(),
        appends: group(4) == Some(b"+"),
        is_private: memchr::memmem::find(origin, b" private (").is_some(),
        is_exported: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_and_target_variables_are_told_apart() {
        let text = "# Pattern-specific Variable Values\n\n%.o :\n# makefile (from 'M', line 1)\n# G := 1\n\n\
            # Directories\n# Files\n# makefile (from 'M', line 2)\nb.o: F += -b=c\nb.o: b.f90 a.o | dir\n\
            #  Implicit rule search has been done.\n# automatic\n# @ := b.o\n\tfc: x\n\t@-rm y\n\n\
            sub::\n#  Phony target\n\n.PHONY: sub\n#  File does not exist.\n";
        let database = Database::parse(&Vec::from_iter(text.lines().map(str::as_bytes)));
        let show = |it: &ScopedVariable| {
            let (scope, value) = (it.scope.as_ref().display(), it.value.as_ref().display());
            format!("{scope} {} {} {value}", it.name, it.appends)
        };
        let variables = Vec::from_iter(database.variables.iter().map(show));
        assert_eq!(variables, ["%.o G false 1", "b.o F true -b=c"]);
        let (object, sub) = (&database.rules[&b"b.o"[..]], &database.rules[&b"sub"[..]]);
        assert_eq!(object.prerequisites, [&b"b.f90"[..], b"a.o"]);
        assert_eq!(object.order_only, [b"dir"]);
        assert!(sub.is_phony && sub.is_double_colon && !object.is_phony);
        assert_eq!(object.ignores_errors, [false, true]);
        assert!(sub.ignores_errors.is_empty());
        assert_eq!(database.rules.len(), 2);
    }
}
