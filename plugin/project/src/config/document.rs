//! The text of a TOML file, kept so that a fault can name its line.

use fortmod_scanner::{Diagnostic, Location, Result, files};
use serde::de::DeserializeOwned;
use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

#[derive(Debug, Default)]
pub struct Document {
    pub path: PathBuf,
    text: String,
    /// The keys that lead to the table which is read, where that is only a part of the file.
    table: &'static [&'static str],
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = String::from_utf8(files::read(path)?).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            let name = path.file_name().unwrap_or_default().display();
            Diagnostic::fault(format!("{name} is not UTF-8 text"))
                .at(Location::new(path, line), "")
                .help("save it with the encoding UTF-8")
        })?;
        Ok(Self::new(path, text, &[]))
    }

    /// Puts U+FFFD in place of what is not UTF-8, for a format that allows it in free text.
    pub fn read_lossy(path: &Path) -> Result<Self> {
        let bytes = files::read(path)?;
        // That is UTF-16, of which nothing would be understood.
        if bytes.contains(&0) {
            return Self::read(path);
        }
        Ok(Self::new(path, String::from_utf8_lossy(&bytes).into(), &[]))
    }

    pub fn new(path: &Path, text: String, table: &'static [&'static str]) -> Self {
        Self {
            path: path.into(),
            text,
            table,
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let start = error.span().map(|span| span.start);
            let line = start.map_or(0, |start| line_at(self.text.as_bytes(), start));
            self.explain(&error, line)
        })
    }

    /// Reads a table that was taken from this file, at `within`, and so has lost its positions.
    pub fn convert<T: DeserializeOwned>(&self, within: &[&str], table: toml::Table) -> Result<T> {
        table.try_into().map_err(|error: toml::de::Error| {
            // The message ends in "in `a.b`", and names an unknown key at its start.
            let whole = error.to_string();
            let place = whole.rsplit_once("\nin `").map_or("", |(_, keys)| keys);
            let place = place.trim_end().trim_end_matches('`').split_terminator('.');
            let mut keys: Vec<_> = within.iter().copied().chain(place).collect();
            let unknown = error.message().strip_prefix("unknown field `");
            let unknown = unknown.and_then(|rest| rest.split('`').next());
            let name = keys.join(".");
            let key = unknown.or_else(|| keys.pop()).unwrap_or_default();
            let mut fault = self.explain(&error, self.line_of(&keys, key));
            if !name.is_empty() {
                fault.message += &format!(" in `{name}`");
            }
            fault
        })
    }

    /// A fault at the key or string `word`, in the table to which the keys `within` lead.
    pub fn fault(&self, within: &[&str], word: &str, message: impl Into<String>) -> Diagnostic {
        let fault = Diagnostic::fault(message);
        match self.path.exists() {
            true => fault.at(Location::new(&self.path, self.line_of(within, word)), ""),
            false => fault,
        }
    }

    /// The line of the table itself if `word` is not in it.
    fn line_of(&self, within: &[&str], word: &str) -> u32 {
        let Ok(top) = DeTable::parse(&self.text) else {
            return 0;
        };
        let top = Spanned::new(0..0, DeValue::Table(top.into_inner()));
        let mut table = &top;
        for key in self.table.iter().chain(within) {
            let inner = match key.parse::<usize>() {
                Ok(index) if table.get_ref().is_array() => table.get_ref().get(index),
                _ => table.get_ref().get(*key),
            };
            table = inner.unwrap_or(table);
        }
        let start = position(table, word).unwrap_or(table.span().start);
        line_at(self.text.as_bytes(), start)
    }

    fn explain(&self, error: &toml::de::Error, line: u32) -> Diagnostic {
        let message = error.message().replace("unknown field", "unknown key");
        let (message, help) = match message.split_once(", expected one of ") {
            Some((cause, known)) => (cause.into(), format!("expected one of {known}")),
            None => (
                message.replace("a sequence", "a list in square brackets"),
                self.look_alike(line).unwrap_or("correct this line".into()),
            ),
        };
        Diagnostic::fault(message)
            .at(Location::new(&self.path, line), "")
            .help(help)
    }

    /// Word processors and web pages put such characters where TOML wants a plain space or quote.
    fn look_alike(&self, line: u32) -> Option<String> {
        let text = self.text.lines().nth((line as usize).checked_sub(1)?)?;
        let is_odd = |c: &char| (c.is_whitespace() && !c.is_ascii()) || "‘’“”\u{200b}".contains(*c);
        let code = u32::from(text.chars().find(is_odd)?);
        Some(format!(
            "this line holds the character U+{code:04X}: type a plain space or quote in its place"
        ))
    }
}

/// Searches level by level, so that a table's own key is found before one of a table inside it.
fn position(table: &Spanned<DeValue>, word: &str) -> Option<usize> {
    let mut pending = VecDeque::from([table]);
    while let Some(value) = pending.pop_front() {
        match value.get_ref() {
            DeValue::String(text) if text == word => return Some(value.span().start),
            DeValue::Array(items) => pending.extend(items.iter()),
            DeValue::Table(table) => match table.keys().find(|key| key.get_ref() == word) {
                Some(key) => return Some(key.span().start),
                None => pending.extend(table.values()),
            },
            _ => {}
        }
    }
    None
}

fn line_at(text: &[u8], offset: usize) -> u32 {
    let before = text.iter().take(offset);
    before.filter(|byte| **byte == b'\n').count() as u32 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_in_its_own_table() {
        let text =
            "# kind\n[a]\nkind = 'x'\n[b.inner]\nkind = 1\n[b]\nkind = [\n'x']\n[[c]]\n[[c]]\n";
        let document = Document::new("f.toml".as_ref(), text.into(), &[]);
        assert_eq!(document.line_of(&["a"], "kind"), 3);
        assert_eq!(document.line_of(&["b"], "kind"), 7);
        assert_eq!(document.line_of(&["b"], "x"), 8);
        assert_eq!(document.line_of(&["c", "1"], "absent"), 10);
    }
}
