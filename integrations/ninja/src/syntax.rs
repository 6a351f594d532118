//! Writes Ninja's syntax, so that paths and flags stay text.

use fortmod_project::settings::Settings;
use fortmod_scanner::words;
use fortmod_scanner::{Diagnostic, Digest, Result, Toolchain};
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
    pub modules: Arc<[Arc<Path>]>,
    pub order_only: Vec<PathBuf>,
    /// Not written: files whose change makes the edge stale, such as the compiler.
    pub tools: Tools,
    /// Not written either: a digest of the flags that a wrapper and the driver add to the command.
    pub added_flags: Option<Digest>,
    /// The values are already escaped.
    pub variables: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub enum Tools {
    #[default]
    None,
    One(PathBuf),
    Of(Arc<Toolchain>),
}

pub fn escape_value(text: &str) -> Result<String> {
    refuse(text, b"\n\r\0")?;
    Ok(text.replace('$', "$$"))
}

pub fn escape_path(text: &str) -> Result<Cow<'_, str>> {
    if !text
        .bytes()
        .any(|byte| byte <= b' ' || matches!(byte, b'$' | b':' | b'|'))
    {
        return Ok(text.into());
    }
    // `|` has no escape, and a tab would break Ninja's log.
    refuse(text, b"|\t")?;
    Ok(escape_value(text)?
        .replace(' ', "$ ")
        .replace(':', "$:")
        .into())
}

/// As `escape_value`, for bytes that have stood in a manifest before.
pub fn value_bytes(text: &[u8]) -> Vec<u8> {
    words::replace(text, "$", "$$")
}

/// As `escape_path`, for a path that has stood in a manifest before.
pub fn path_bytes(path: &Path) -> Vec<u8> {
    let text = value_bytes(path.as_os_str().as_encoded_bytes());
    words::replace(&words::replace(&text, " ", "$ "), ":", "$:")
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

    pub fn all_inputs(&self) -> impl Iterator<Item = &Path> {
        let tools = match &self.tools {
            Tools::None => &[][..],
            Tools::One(path) => std::slice::from_ref(path),
            Tools::Of(toolchain) => &toolchain.programs,
        };
        self.dated_inputs().chain(paths(tools))
    }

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
            &escape_path(&name(settings, path))?,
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

/// As `Settings::name_of`, without a copy for the many paths in the build folder.
pub fn name<'a>(settings: &Settings, path: &'a Path) -> Cow<'a, str> {
    let rest = path
        .as_os_str()
        .as_encoded_bytes()
        .strip_prefix(settings.build.as_os_str().as_encoded_bytes());
    match rest.and_then(|rest| str::from_utf8(rest.strip_prefix(b"/")?).ok()) {
        Some(name) if !name.starts_with(['-', '@']) => name.into(),
        _ => settings.name_of(path).into(),
    }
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
