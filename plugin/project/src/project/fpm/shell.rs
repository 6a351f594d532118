//! fpm pastes flags and macros into a shell command, which expands the variables in them.

use super::values::strings;
use crate::config::Document;
use std::{collections::BTreeMap, path::Path};

/// The variables that the flags and macros of a manifest name, with their values now.
pub fn named_variables(manifest: &Path) -> BTreeMap<String, String> {
    let mut named = BTreeMap::new();
    // A fault in the file is reported when the project is loaded.
    if let Ok(top) = Document::read_lossy(manifest).and_then(|document| document.parse()) {
        for (key, text) in strings("", &top) {
            if key == "macros" || key.ends_with("flags") {
                expand(text, |name| {
                    named.insert(name.into(), std::env::var(name).unwrap_or_default());
                    Some("")
                });
            }
        }
    }
    named
}

/// Replaces each `$NAME` and `${NAME}` outside single quotes, and leaves the quotes for splitting.
/// None if a value is unknown, or if the text asks more of a shell, such as to run a command.
pub fn expand<'v>(text: &str, mut value_of: impl FnMut(&str) -> Option<&'v str>) -> Option<String> {
    let is_in_name = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
    let (mut expanded, mut quote) = (String::new(), None);
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            _ if quote == Some(c) => {
                quote = None;
                expanded.push(c);
            }
            _ if quote == Some('\'') => expanded.push(c),
            '\'' | '"' => {
                quote.get_or_insert(c);
                expanded.push(c);
            }
            '\\' => expanded.extend([c].into_iter().chain(rest.next())),
            '`' => return None,
            '$' if rest
                .peek()
                .is_some_and(|next| is_in_name(next) || "({".contains(*next)) =>
            {
                let has_braces = rest.next_if_eq(&'{').is_some();
                let name = String::from_iter(std::iter::from_fn(|| rest.next_if(is_in_name)));
                if name.is_empty() || (has_braces && rest.next() != Some('}')) {
                    return None;
                }
                let special = if quote.is_some() { "\\\"$`" } else { "\\\"'#" };
                for c in value_of(&name)?.chars() {
                    expanded.extend(special.contains(c).then_some('\\'));
                    expanded.push(c);
                }
            }
            _ => expanded.push(c),
        }
    }
    Some(expanded)
}

#[cfg(test)]
mod tests {
    #[test]
    fn variables_are_expanded_as_by_a_shell() {
        let words = |text| {
            let expanded = super::expand(text, |name| (name == "V").then_some("a 'b\""))?;
            Some(shlex::split(&expanded)?.join("|"))
        };
        assert_eq!(words("$V/x \"'${V}x\"").unwrap(), "a|'b\"/x|'a 'b\"x");
        assert_eq!(words(r"'$ORIGIN' \$V 5$").unwrap(), "$ORIGIN|$V|5$");
        for more in ["$(date)", "`date`", "${V:-x}", "$OTHER"] {
            assert_eq!(words(more), None, "{more}");
        }
    }
}
