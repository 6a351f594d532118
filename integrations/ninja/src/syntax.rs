//! Writes Ninja's syntax, so that paths and flags stay text.

use fortmod_project::settings::{STATE_FOLDER, Settings};
use fortmod_scanner::{Diagnostic, Result, files::Draft, quote};
use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::Arc,
};

pub const FILE_NAME: &str = "build.ninja";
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
    /// The values are already escaped.
    pub variables: Vec<(&'static str, String)>,
}

/// It is kept in the state folder, as a new date of the build folder can make Ninja regenerate.
pub fn draft(settings: &Settings, path: &Path) -> Result<Draft> {
    Draft::new(path, &settings.build.join(STATE_FOLDER))
}

pub fn escape_value(text: &str) -> Result<String> {
    refuse(text, b"\n\r\0")?;
    Ok(String::from_utf8_lossy(&quote::command(text.as_bytes())).into())
}

pub fn escape_path(text: &str) -> Result<Cow<'_, str>> {
    if !text
        .bytes()
        .any(|byte| byte <= b' ' || matches!(byte, b'$' | b':' | b'|'))
    {
        return Ok(text.into());
    }
    // `|` has no escape, and a tab would break Ninja's log.
    refuse(text, b"|\t\n\r\0")?;
    Ok(String::from_utf8_lossy(&quote::ninja(text))
        .into_owned()
        .into())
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
        self.write_with(settings, &|_| true, text)
    }

    /// Leaves out the inputs for which `is_written` is false.
    pub fn write_with(
        &self,
        settings: &Settings,
        is_written: &impl Fn(&Path) -> bool,
        text: &mut String,
    ) -> Result<()> {
        let (first, more_outputs) = self.outputs.split_at(self.outputs.len().min(1));
        let implicit = paths(&self.implicit).chain(paths(&self.modules));
        write_list("build", paths(first), settings, text)?;
        write_list(" |", paths(more_outputs), settings, text)?;
        text.extend([": ", self.rule]);
        write_list(
            "",
            paths(&self.inputs).filter(|path| is_written(path)),
            settings,
            text,
        )?;
        write_list(
            " |",
            implicit.filter(|path| is_written(path)),
            settings,
            text,
        )?;
        write_list(" ||", paths(&self.order_only), settings, text)?;
        text.push('\n');
        for (name, value) in &self.variables {
            text.extend(["  ", name, " = ", value, "\n"]);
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

/// An edge that makes nothing, so that Ninja takes `path` for out of date if it is missing.
pub fn write_placeholder(settings: &Settings, path: &Path, text: &mut String) -> Result<()> {
    write_list("build", [path].into_iter(), settings, text)?;
    text.push_str(": phony\n");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text_and_empty_lists_are_left_out() {
        let settings = Settings {
            root: "/p".into(),
            build: "/p/b".into(),
            ..Settings::default()
        };
        let edge = Edge {
            rule: "r",
            outputs: vec!["/p/b/-o".into()],
            inputs: vec!["/p/a $:#.f90".into()],
            implicit: vec!["/late.h".into()],
            order_only: vec!["/p/bb".into()],
            ..Edge::default()
        };
        let mut text = String::new();
        edge.write_with(&settings, &|path| !path.ends_with("late.h"), &mut text)
            .unwrap();
        assert_eq!(text, "build ./-o: r ../a$ $$$:#.f90 || ../bb\n");
        assert!(escape_path("a|b").is_err() && escape_value("a\nb").is_err());
    }
}
