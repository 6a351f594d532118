//! Sources that fypp or another command makes from templates.

mod python;

use super::{Language, member::Member};
use crate::{
    config::{Generate, Table},
    discover::{Finder, Patterns},
};
use fortmod_scanner::{
    Diagnostic, Location, Result,
    paths::{self, text},
};
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Generation {
    pub command: Vec<String>,
    /// The root of its project, in which the command runs.
    pub folder: PathBuf,
    /// The template comes first.
    pub inputs: Vec<PathBuf>,
    pub output: PathBuf,
}

/// Turns the `generate` tables of one product into commands.
pub(super) struct Planner<'a> {
    pub member: &'a Member<'a>,
    /// The keys of the product's table.
    pub keys: &'a [&'a str],
    pub finder: &'a mut Finder,
    /// Leave out a template with a fault, which goes among the finder's warnings.
    pub tolerant: bool,
}

impl Planner<'_> {
    /// The outputs go into `folder`.
    pub fn plan(
        &mut self,
        tables: &[&Table],
        folder: &Path,
        exclude: &Patterns,
    ) -> Result<Vec<Generation>> {
        let mut generations: Vec<Generation> = Vec::new();
        for rule in tables.iter().flat_map(|table| &table.generate) {
            let depends = self.find(&rule.depends, &Patterns::default())?;
            for template in self.find(&rule.inputs, exclude)? {
                let output = folder.join(self.output_name(rule, &template)?);
                if let Some(other) = generations.iter().find(|other| other.output == output) {
                    let [first, second, output] =
                        [&other.inputs[0], &template, &output].map(|path| path.display());
                    return Err(self
                        .fault(
                            "generate",
                            format!("{first} and {second} both generate {output}"),
                        )
                        .help("make `output` differ between them, with {stem} or {name}"));
                }
                match self.generation(rule, template, output) {
                    Ok(mut generation) => {
                        generation.inputs.extend(depends.iter().cloned());
                        generations.push(generation);
                    }
                    Err(fault) if self.tolerant => self.finder.warnings.push(fault),
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(generations)
    }

    fn fault(&self, word: &str, message: impl Into<String>) -> Diagnostic {
        self.member.config.document.fault(self.keys, word, message)
    }

    fn find(&mut self, patterns: &[String], exclude: &Patterns) -> Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for pattern in patterns {
            let found = self
                .finder
                .matching(self.member.root, pattern, exclude, &|_| true)?;
            let missing = || {
                self.fault(pattern, format!("`{pattern}` does not exist"))
                    .help("correct the path")
            };
            all.extend(found.ok_or_else(missing)?);
        }
        Ok(all)
    }

    fn generation(
        &mut self,
        rule: &Generate,
        template: PathBuf,
        output: PathBuf,
    ) -> Result<Generation> {
        let root = self.member.root;
        let relative = |path| text(paths::relative(root, path));
        let mut command = command(rule, &relative(&template), &relative(&output));
        let program =
            which::which_in(&command[0], std::env::var_os("PATH"), root).map_err(|_| {
                let message = format!(
                    "the generator `{}` was not found, or is not executable",
                    command[0]
                );
                self.fault("generate", message)
                    .help("install it, or correct `command`")
            })?;
        command[0] = text(paths::absolute(root, program));
        let folders = |short, long| {
            Vec::from_iter(
                values(&rule.fypp_flags, short, long).map(|folder| paths::absolute(root, folder)),
            )
        };
        let mut inputs = vec![template];
        if rule.command.is_empty() {
            follow_fypp_includes(&mut inputs, &folders("-I", "--include"), self.finder)?;
            // fypp also imports from its working folder.
            let searched = [folders("-M", "--module-dir"), vec![root.into()]].concat();
            let modules = values(&rule.fypp_flags, "-m", "--module");
            inputs.extend(python::imported_files(
                modules.map(String::from).collect(),
                &searched,
            ));
        }
        // A script that the command names is an input too.
        for path in command.iter().map(|word| paths::absolute(root, word)) {
            if path.is_file() && path != output && !inputs.contains(&path) {
                inputs.extend(python::imports_of_script(&path));
                inputs.push(path);
            }
        }
        Ok(Generation {
            command,
            folder: root.into(),
            inputs,
            output,
        })
    }

    /// Relative to the product's folder of generated files, where it mirrors the template's place.
    fn output_name(&self, rule: &Generate, template: &Path) -> Result<PathBuf> {
        let part = |name: Option<&std::ffi::OsStr>| name.map(text).unwrap_or_default();
        let name = rule.output.replace("{stem}", &part(template.file_stem()));
        let name = PathBuf::from(name.replace("{name}", &part(template.file_name())));
        if name.file_name().is_none()
            || !name
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(self
                .fault(
                    &rule.output,
                    "`output` must stay inside the folder of generated files",
                )
                .help("give a file name, such as \"{stem}.f90\""));
        }
        if !rule.command.is_empty() && !rule.command.iter().any(|word| word.contains("{output}")) {
            return Err(self
                .fault("command", "this `command` is never told where to write")
                .help("put {output} in one of its words"));
        }
        // Includes are found through the product's folder, so they lie directly in it.
        let place = template
            .parent()
            .and_then(|folder| folder.strip_prefix(self.member.root).ok());
        let place = place.filter(|_| Language::of(&name).is_some());
        Ok(place.unwrap_or(Path::new("")).join(name))
    }
}

fn command(rule: &Generate, input: &str, output: &str) -> Vec<String> {
    if rule.command.is_empty() {
        return [
            &["fypp".into()],
            &rule.fypp_flags[..],
            &["--".into(), input.into(), output.into()],
        ]
        .concat();
    }
    // One pass, so that a path which holds `{output}` stays text.
    let fill = |word: &String| {
        word.split("{input}")
            .map(|part| part.replace("{output}", output))
            .collect::<Vec<_>>()
            .join(input)
    };
    rule.command.iter().map(fill).collect()
}

/// The values of one of fypp's options, in any of its four spellings.
fn values<'a>(flags: &'a [String], short: &'a str, long: &'a str) -> impl Iterator<Item = &'a str> {
    flags.iter().enumerate().filter_map(move |(index, flag)| {
        if flag == short || flag == long {
            return flags.get(index + 1).map(String::as_str);
        }
        let after_equals = flag
            .strip_prefix(long)
            .and_then(|rest| rest.strip_prefix('='));
        after_equals.or(flag.strip_prefix(short))
    })
}

/// The name in an `#:include` line.
pub(crate) fn fypp_include(line: &str) -> Option<&str> {
    let directive = line.trim_start().strip_prefix("#:")?.trim_start();
    directive.strip_prefix("include")?.split(['"', '\'']).nth(1)
}

/// fypp reads every `#:include` while it parses, whatever condition stands around it.
fn follow_fypp_includes(
    inputs: &mut Vec<PathBuf>,
    folders: &[PathBuf],
    finder: &mut Finder,
) -> Result<()> {
    let mut next = 0;
    while let Some(path) = inputs.get(next).cloned() {
        next += 1;
        let bytes = fortmod_scanner::files::read(&path)?;
        for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
            let Some(name) = fypp_include(line) else {
                continue;
            };
            let candidates: Vec<_> = path
                .parent()
                .into_iter()
                .chain(folders.iter().map(PathBuf::as_path))
                .map(|folder| paths::absolute(folder, name))
                .collect();
            finder.folders.extend(
                candidates
                    .iter()
                    .filter_map(|path| crate::discover::nearest_folder(path)),
            );
            let found = candidates
                .into_iter()
                .find(|candidate| candidate.is_file())
                .ok_or_else(|| {
                    Diagnostic::fault(format!("the include file `{name}` was not found"))
                        .at(Location::new(&path, index as u32 + 1), "included here")
                        .help("correct the name, or add its folder to `fypp-flags` with -I")
                })?;
            if !inputs.contains(&found) {
                inputs.push(found);
            }
        }
    }
    Ok(())
}
