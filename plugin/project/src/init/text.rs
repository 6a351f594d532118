//! Writes a survey as a fortmod.toml, with comments where there is something to decide.

use super::Survey;
use crate::{
    discover::pattern_for,
    project::{Role, programs::role_by_folder},
};
use fortmod_scanner::{Layout, Options};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// What the command line has settled.
pub struct Choices<'a> {
    /// None for the one that fortmod would choose anyway.
    pub compiler: Option<String>,
    pub flags: &'a [String],
    pub exclude: &'a [String],
    pub options: &'a Options,
}

impl Survey {
    pub fn to_toml(&self, choices: &Choices) -> String {
        let mut text = "version = 1\n".to_owned();
        let options = choices.options;
        if let Some(compiler) = &choices.compiler {
            text += &format!("compiler = {}\n", quoted(compiler));
        }
        if options.layout != Layout::default() {
            text += &format!("layout = {}\n", quoted(options.layout.name()));
        }
        text += &list("flags", choices.flags);
        text += &list("device-flags", &options.device_flags);
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for (target, flags) in &options.target_flags {
            by_target.entry(target).or_default().extend(flags);
        }
        for (target, flags) in by_target {
            text += &list(&format!("target-flags.{}", quoted(target)), flags);
        }
        text += &list(
            "include-folders",
            self.include_folders.iter().map(|path| name(path)),
        );
        text += &list("exclude", choices.exclude);

        let library = table_name(&self.name);
        let has_library = !self.library.is_empty() || !self.templates.is_empty();
        if has_library {
            text += &self.library_tables(&library);
        }
        let mut taken = BTreeSet::new();
        for (program, source) in &self.programs {
            let mut program = table_name(program);
            while !taken.insert(program.clone()) {
                program.push('_');
            }
            let table = if role_by_folder(source) == Role::Test {
                "test"
            } else {
                "program"
            };
            text += &format!("\n[{table}.{}]\n", key(&program));
            text += &list("sources", [name(source)]);
            text += &list("uses", has_library.then_some(&library));
        }
        text
    }

    fn library_tables(&self, library: &str) -> String {
        // Whole folders, so that a new source needs no edit here.
        let top = |path: &Path| {
            path.parent()?
                .iter()
                .next()
                .map(fortmod_scanner::paths::text)
        };
        let tops: Option<BTreeSet<_>> = self.library.iter().map(|path| top(path)).collect();
        let folders = tops.unwrap_or([".".into()].into());
        let is_covered = |path: &Path| folders.iter().any(|f| f == "." || path.starts_with(f));

        let mut lines = Vec::new();
        let mains = self.programs.iter().filter(|(_, path)| is_covered(path));
        lines.extend(mains.map(|(_, path)| format!("{},", quoted(pattern_for(path)))));
        let unused = self.unused_c_sources.iter().filter(|path| is_covered(path));
        lines.extend(unused.map(|path| {
            format!(
                "{}, # No Fortran source calls it.",
                quoted(pattern_for(path))
            )
        }));
        for group in &self.alternatives {
            lines.push(format!(
                "# {}. Uncomment all but one line.",
                group.summary()
            ));
            for files in group.choices.values() {
                let patterns = files.iter().map(|path| quoted(pattern_for(path)));
                lines.push(format!("# {},", Vec::from_iter(patterns).join(", ")));
            }
        }
        let mut text = format!(
            "\n[library.{}]\n{}",
            key(library),
            list("sources", &folders)
        );
        if !lines.is_empty() {
            text += &format!("exclude = [\n  {}\n]\n", lines.join("\n  "));
        }
        if !self.templates.is_empty() {
            text += &format!("\n[[library.{}.generate]]\n", key(library));
            text += &list("inputs", self.templates.iter().map(|path| name(path)));
            text += "fypp-flags = [] # Such as \"-DMAXRANK=4\" and \"-Iinclude\".\n";
        }
        text
    }
}

fn name(path: &Path) -> String {
    Some(fortmod_scanner::paths::text(path))
        .filter(|name| !name.is_empty())
        .unwrap_or(".".into())
}

/// Within what `Config` accepts.
fn table_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"_-.+".contains(c), "_");
    match name.starts_with(['.', '-']) {
        true => format!("_{name}"),
        false => name,
    }
}

fn key(name: &str) -> String {
    match name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        true => name.into(),
        false => quoted(name),
    }
}

/// A JSON string is a TOML string too, and stays on one line, as it must in a comment.
fn quoted(text: impl AsRef<str>) -> String {
    serde_json::Value::from(text.as_ref()).to_string()
}

/// Nothing for an empty list.
fn list(key: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<_> = items.into_iter().map(quoted).collect();
    match items.join(", ") {
        line if line.is_empty() => line,
        line if line.len() <= 80 => format!("{key} = [{line}]\n"),
        _ => format!("{key} = [\n  {},\n]\n", items.join(",\n  ")),
    }
}
