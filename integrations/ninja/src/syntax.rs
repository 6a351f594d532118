//! Writes Ninja's syntax, so that paths and flags stay text.

use fortmod_project::settings::Settings;
use fortmod_scanner::{Diagnostic, Result};
use std::path::PathBuf;

/// How fortmod knows a manifest for its own.
pub const HEADING: &str = "# Written by fortmod, which will overwrite any edit.\n";

/// Paths are absolute.
#[derive(Default)]
pub struct Edge {
    pub rule: &'static str,
    /// The first is `$out`. The others are implicit.
    pub outputs: Vec<PathBuf>,
    pub inputs: Vec<PathBuf>,
    pub implicit: Vec<PathBuf>,
    pub order_only: Vec<PathBuf>,
    /// Not written: files whose change makes the edge stale, such as the compiler.
    pub tools: Vec<PathBuf>,
    /// The values are already escaped.
    pub variables: Vec<(&'static str, String)>,
}

pub fn escape_value(text: &str) -> Result<String> {
    refuse(text, b"\n\r\0")?;
    Ok(text.replace('$', "$$"))
}

pub fn escape_path(text: &str) -> Result<String> {
    if !text
        .bytes()
        .any(|byte| byte <= b' ' || matches!(byte, b'$' | b':' | b'|'))
    {
        return Ok(text.into());
    }
    // `|` has no escape, and a tab would break Ninja's log.
    refuse(text, b"|\t")?;
    Ok(escape_value(text)?.replace(' ', "$ ").replace(':', "$:"))
}

fn refuse(text: &str, characters: &[u8]) -> Result<()> {
    match text
        .bytes()
        .find(|c| characters.contains(c))
        .map(char::from)
    {
        None => Ok(()),
        Some(c) => Err(Diagnostic::fault(format!(
            "Ninja cannot express the character {c:?} in {text:?}"
        ))
        .help("rename the file or folder, or change the flag, so that it does without")),
    }
}

impl Edge {
    pub fn write(&self, settings: &Settings, text: &mut String) -> Result<()> {
        let (first, more_outputs) = self.outputs.split_at(self.outputs.len().min(1));
        let rule = format!(": {}", self.rule);
        let parts: [(&str, &[PathBuf]); 5] = [
            ("build", first),
            (" |", more_outputs),
            (&rule, &self.inputs),
            (" |", &self.implicit),
            (" ||", &self.order_only),
        ];
        for (lead, paths) in parts
            .into_iter()
            .filter(|(lead, paths)| !paths.is_empty() || *lead == rule)
        {
            text.push_str(lead);
            for path in paths {
                text.push(' ');
                text.push_str(&escape_path(&settings.name_of(path))?);
            }
        }
        text.push('\n');
        for (name, value) in &self.variables {
            text.push_str(&format!("  {name} = {value}\n"));
        }
        Ok(())
    }
}
