//! Writes Ninja's syntax, so that paths and flags stay text.

use fortmod_project::settings::Settings;
use fortmod_scanner::{Diagnostic, Result};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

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
    /// Implicit inputs too. Many edges read each module file, so they share its path.
    pub modules: Vec<Arc<Path>>,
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
    /// The inputs whose dates Ninja compares with those of the outputs.
    pub fn dated_inputs(&self) -> impl Iterator<Item = &Path> {
        paths(&self.inputs)
            .chain(paths(&self.implicit))
            .chain(paths(&self.modules))
    }

    pub fn write(&self, settings: &Settings, text: &mut String) -> Result<()> {
        let (first, more_outputs) = self.outputs.split_at(self.outputs.len().min(1));
        write_list("build", paths(first), settings, text)?;
        write_list(" |", paths(more_outputs), settings, text)?;
        text.extend([": ", self.rule]);
        write_list("", paths(&self.inputs), settings, text)?;
        write_list(
            " |",
            paths(&self.implicit).chain(paths(&self.modules)),
            settings,
            text,
        )?;
        write_list(" ||", paths(&self.order_only), settings, text)?;
        text.push('\n');
        for (name, value) in &self.variables {
            text.push_str(&format!("  {name} = {value}\n"));
        }
        Ok(())
    }
}

fn paths(list: &[impl AsRef<Path>]) -> impl Iterator<Item = &Path> {
    list.iter().map(AsRef::as_ref)
}

/// Writes `lead` and the paths, or nothing if there are none.
fn write_list<'a>(
    mut lead: &str,
    paths: impl Iterator<Item = &'a Path>,
    settings: &Settings,
    text: &mut String,
) -> Result<()> {
    for path in paths {
        text.extend([
            std::mem::take(&mut lead),
            " ",
            &escape_path(&settings.name_of(path))?,
        ]);
    }
    Ok(())
}
