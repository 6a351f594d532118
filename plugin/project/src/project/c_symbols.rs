//! The functions that a C or C++ file defines, and the names that it mentions.

use super::Language;
use std::{collections::HashSet, path::Path};

/// What a file says without its macros and headers.
#[derive(Default)]
pub struct CSymbols {
    /// The functions that it defines for other files.
    pub functions: Vec<String>,
    pub names: HashSet<String>,
}

impl CSymbols {
    pub fn of(path: &Path) -> Self {
        Self::parse(&String::from_utf8_lossy(
            &std::fs::read(path).unwrap_or_default(),
        ))
    }

    pub fn has_main(&self) -> bool {
        self.functions.iter().any(|name| name == "main")
    }

    fn parse(text: &str) -> Self {
        let mut symbols = Self::default();
        // One entry for each open brace: whether it hides what it holds, as `extern "C" {` does not.
        let mut braces = Vec::new();
        let (mut last, mut parentheses) = (["", ""], 0_usize);
        let (mut is_static, mut function) = (false, None);
        for token in tokens(text) {
            let is_top = !braces.contains(&true) && parentheses == 0;
            match token {
                "static" if is_top => is_static = true,
                "(" if is_top && is_name(last[1]) && !last[1].starts_with("__") => {
                    function = Some(last[1]).filter(|_| !is_static)
                }
                // Old-style definitions declare their arguments between `)` and `{`.
                "{" if is_top && [")", ";"].contains(&last[1]) => {
                    symbols.functions.extend(function.take().map(String::from))
                }
                ";" | "}" => is_static = false,
                _ if is_name(token) => drop(symbols.names.insert(token.into())),
                _ => {}
            }
            match token {
                "(" => parentheses += 1,
                ")" => parentheses = parentheses.saturating_sub(1),
                "{" => braces.push(last != ["extern", "\""]),
                "}" => drop(braces.pop()),
                _ => {}
            }
            last = [last[1], token];
        }
        symbols
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Without comments and preprocessor lines. A constant in quotes gives only its opening quote.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            text = text.trim_start();
            let first = text.chars().next()?;
            let (token, rest) = text.split_at(
                match text.find(|c: char| !c.is_alphanumeric() && c != '_') {
                    Some(0) => first.len_utf8(),
                    end => end.unwrap_or(text.len()),
                },
            );
            let is_comment = first == '/' && rest.starts_with(['*', '/']);
            text = match first {
                '/' if rest.starts_with('*') => {
                    rest[1..].split_once("*/").map_or("", |(_, after)| after)
                }
                '/' if is_comment => after_unescaped(rest, '\n'),
                '#' => after_unescaped(rest, '\n'),
                '"' | '\'' => after_unescaped(rest, first),
                _ => rest,
            };
            if !is_comment && first != '#' {
                return Some(token);
            }
        }
    })
}

fn after_unescaped(text: &str, end: char) -> &str {
    let mut characters = text.chars();
    while let Some(c) = characters.next().filter(|c| *c != end && *c != '\n') {
        if c == '\\' && characters.next() == Some('\r') {
            characters.next();
        }
    }
    characters.as_str()
}

pub fn has_c_main(path: &Path) -> bool {
    Language::is_c_or_cxx(path) && CSymbols::of(path).has_main()
}

#[cfg(test)]
mod tests {
    use super::CSymbols;

    #[test]
    fn only_definitions_that_other_files_can_call_count() {
        let text = r#"
            #define HIDDEN(x) \
                int hidden(x) {}
            int declared(void); /* int comment() {} */ static int own(void) { return '}'; }
            extern "C" { int three(void) { if (own()) { puts("{\""); } } } // int no() {}
            struct pair { int (*call)(void); }; int table[] = { 1 };
            void old_(n) int *n; { }
            int main() __attribute__((cold)) {}"#;
        let symbols = CSymbols::parse(text);
        assert_eq!(symbols.functions, ["three", "old_", "main"]);
        assert!(symbols.names.contains("puts") && !symbols.names.contains("comment"));
    }
}
