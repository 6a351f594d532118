//! Finds names in the text of statements, without regard to what the statements are.

use super::Statement;
use std::collections::HashSet;

/// The names that a source may be mentioning. It errs towards yes.
#[derive(Debug, Default)]
pub struct Mentions {
    words: HashSet<String>,
    /// The fixed-form statements. They have no word boundaries: `CALLFOO` mentions `foo`.
    unbroken: String,
}

impl Mentions {
    pub fn new(statements: &[Statement]) -> Self {
        let mut mentions = Self::default();
        for statement in statements {
            let text = statement.text.to_ascii_lowercase();
            if statement.blanks_removed {
                mentions.unbroken.extend([text.as_str(), "\n"]);
                continue;
            }
            let mut follows_dot = false;
            for piece in text.split_inclusive(|c| !is_name_character(c)) {
                mentions.add(leading_name(piece), follows_dot);
                follows_dot = piece.ends_with('.');
            }
        }
        mentions
    }

    /// A kind parameter is part of the word in `1.0_wp`, `1.e0_wp`, `.true._lk` and `ck_"text"`.
    fn add(&mut self, word: &str, follows_dot: bool) {
        if word.is_empty() {
            return;
        } else if follows_dot || !word.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let kinds = word.match_indices('_').map(|(at, _)| &word[at + 1..]);
            self.words.extend(kinds.map(String::from));
        }
        self.words.extend(word.strip_suffix('_').map(String::from));
        self.words.insert(word.into());
    }

    /// All that `has` accepts. None with fixed form, whose names cannot be told apart.
    pub fn words(&self) -> Option<impl Iterator<Item = &str>> {
        self.unbroken
            .is_empty()
            .then(|| self.words.iter().map(String::as_str))
    }

    /// `name` is in lower case.
    pub fn has(&self, name: &str) -> bool {
        self.words.contains(name) || self.unbroken.contains(name)
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

pub fn leading_name(text: &str) -> &str {
    text.split(|c| !is_name_character(c))
        .next()
        .unwrap_or_default()
}

/// The characters that no parentheses enclose, each with its offset.
pub fn outside_parentheses(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0;
    text.char_indices().filter(move |(_, c)| {
        depth += i32::from(*c == '(') - i32::from(*c == ')');
        depth == 0 && *c != ')'
    })
}

#[cfg(test)]
mod tests {
    use super::{super::outline::tests::statements, *};

    #[test]
    fn kinds_in_constants_are_mentioned() {
        let text = "x = 1.e0_wp + 2_long_k + my_var;y = ck_'a'";
        let mentions = Mentions::new(&statements(text, false));
        assert!(
            ["wp", "long_k", "ck", "my_var"]
                .iter()
                .all(|name| mentions.has(name))
        );
        assert!(!mentions.has("var"));
        assert!(Mentions::new(&statements("callfoo(1)", true)).has("foo"));
    }
}
