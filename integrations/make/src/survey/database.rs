//! Reads the rules that `make -p` prints.

use std::collections::{BTreeSet, HashMap};

#[derive(Debug, Default, PartialEq)]
pub struct Rule<'a> {
    pub prerequisites: Vec<&'a [u8]>,
    pub order_only: Vec<&'a [u8]>,
    /// The other targets of its pattern rule.
    pub also_makes: Vec<&'a [u8]>,
    pub is_phony: bool,
    pub is_double_colon: bool,
}

#[derive(Default)]
pub struct Database<'a> {
    /// With the prerequisites that implicit rules have added.
    pub rules: HashMap<&'a [u8], Rule<'a>>,
    pub target_variables: BTreeSet<String>,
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
            rest[..end.unwrap_or(rest.len())].windows(2)
        };
        let mut database = Self::default();
        let mut last = &b""[..];
        let patterns = section("# Pattern-specific Variable Values", "# Directories");
        for pair in patterns.chain(section("# Files", "# files hash-table stats")) {
            let (line, next) = (pair[0], pair[1]);
            if line.starts_with(b"# makefile") || line.starts_with(b"# 'override'") {
                database.target_variables.extend(variable_name(next));
            } else if next.starts_with(b"#  ") && !line.starts_with(b"#") {
                // Only a rule is followed by the indented notes on a file.
                last = database.add_rule(line);
            } else if let Some(names) = line.strip_prefix(b"#  Also makes: ") {
                database
                    .rules
                    .entry(last)
                    .or_default()
                    .also_makes
                    .extend(names.split(|byte| *byte == b' '));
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

/// From `target: NAME += value`, or `# NAME := value`. Make's own variables start with a dot.
fn variable_name(line: &[u8]) -> Option<String> {
    let before = line.split(|byte| *byte == b'=').next()?;
    let name = str::from_utf8(before.rsplit(|byte| *byte == b' ').nth(1)?).ok()?;
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    (is_plain && !name.is_empty() && !name.starts_with('.')).then(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_and_target_variables_are_told_apart() {
        let text = "# Pattern-specific Variable Values\n%.o :\n# makefile (from 'M', line 1)\n# G := 1\n\
            # Directories\n# Files\n# makefile (from 'M', line 2)\nb.o: F += -b=c\nb.o: b.f90 a.o | dir\n\
            #  Implicit rule search has been done.\n# automatic\n# @ := b.o\n\tfc: x\n\n\
            sub::\n#  Phony target\n\n.PHONY: sub\n#  File does not exist.\n";
        let database = Database::parse(&Vec::from_iter(text.lines().map(str::as_bytes)));
        assert_eq!(Vec::from_iter(database.target_variables), ["F", "G"]);
        let (object, sub) = (&database.rules[&b"b.o"[..]], &database.rules[&b"sub"[..]]);
        assert_eq!(object.prerequisites, [&b"b.f90"[..], b"a.o"]);
        assert_eq!(object.order_only, [b"dir"]);
        assert!(sub.is_phony && sub.is_double_colon && !object.is_phony);
        assert_eq!(database.rules.len(), 2);
    }
}
