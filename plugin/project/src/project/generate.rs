//! Sources that fypp or another command makes from templates.

use crate::{
    config::{Config, Generate, Table},
    discover::{Finder, Patterns},
    settings::Settings,
};
use fortmod_scanner::{
    Diagnostic, Location, Result,
    paths::{self, text},
};
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Generation {
    /// Runs in the project's root.
    pub command: Vec<String>,
    /// The template comes first.
    pub inputs: Vec<PathBuf>,
    pub output: PathBuf,
}

pub(super) fn plan(
    settings: &Settings,
    config: &Config,
    tables: &[&Table],
    folder: &Path,
    exclude: &Patterns,
    finder: &mut Finder,
) -> Result<Vec<Generation>> {
    let root = &settings.root;
    let mut generations: Vec<Generation> = Vec::new();
    for rule in tables.iter().flat_map(|table| &table.generate) {
        let mut find = |patterns: &[String], exclude: &Patterns| -> Result<Vec<PathBuf>> {
            let mut found = Vec::new();
            for pattern in patterns {
                let missing = || {
                    config
                        .fault(pattern, format!("`{pattern}` does not exist"))
                        .help("correct the path")
                };
                found.extend(
                    finder
                        .matching(root, pattern, exclude, &|_| true)?
                        .ok_or_else(missing)?,
                );
            }
            Ok(found)
        };
        let (templates, depends) = (
            find(&rule.inputs, exclude)?,
            find(&rule.depends, &Patterns::default())?,
        );
        for template in templates {
            let output = folder.join(output_name(config, rule, root, &template)?);
            if let Some(other) = generations.iter().find(|other| other.output == output) {
                return Err(config
                    .fault(
                        "generate",
                        format!(
                            "{} and {} both generate {}",
                            other.inputs[0].display(),
                            template.display(),
                            output.display()
                        ),
                    )
                    .help("make `output` differ between them, with {stem} or {name}"));
            }
            let mut command = command(
                rule,
                &text(paths::relative(root, &template)),
                &text(paths::relative(root, &output)),
            );
            let program =
                which::which_in(&command[0], std::env::var_os("PATH"), root).map_err(|_| {
                    config
                        .fault(
                            "generate",
                            format!(
                                "the generator `{}` was not found, or is not executable",
                                command[0]
                            ),
                        )
                        .help("install it, or correct `command`")
                })?;
            command[0] = text(paths::absolute(root, program));
            let mut inputs = vec![template];
            if rule.command.is_empty() {
                follow_fypp_includes(&mut inputs, &fypp_include_folders(rule, root), finder)?;
            }
            // A script that the command names is an input too.
            let named = command.iter().map(|word| paths::absolute(root, word));
            let named: Vec<_> = named
                .filter(|path| path.is_file() && *path != output && !inputs.contains(path))
                .collect();
            inputs.extend(named.into_iter().chain(depends.iter().cloned()));
            generations.push(Generation {
                command,
                inputs,
                output,
            });
        }
    }
    Ok(generations)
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

/// Relative to the product's folder of generated files, where it mirrors the template's place.
fn output_name(config: &Config, rule: &Generate, root: &Path, template: &Path) -> Result<PathBuf> {
    let part = |name: Option<&std::ffi::OsStr>| name.map(text).unwrap_or_default();
    let name = rule
        .output
        .replace("{stem}", &part(template.file_stem()))
        .replace("{name}", &part(template.file_name()));
    if name.is_empty()
        || !Path::new(&name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    {
        return Err(config
            .fault(
                &rule.output,
                "`output` must stay inside the folder of generated files",
            )
            .help("give a file name, such as \"{stem}.f90\""));
    }
    if !rule.command.is_empty() && !rule.command.iter().any(|word| word.contains("{output}")) {
        return Err(config
            .fault("command", "this `command` is never told where to write")
            .help("put {output} in one of its words"));
    }
    // Includes are found through the product's folder, so they lie directly in it.
    let is_compiled = fortmod_scanner::toolchain::family::is_fortran_source(Path::new(&name))
        || name.ends_with(".c");
    let place = template
        .parent()
        .and_then(|folder| folder.strip_prefix(root).ok())
        .filter(|_| is_compiled);
    Ok(place.unwrap_or(Path::new("")).join(name))
}

fn fypp_include_folders(rule: &Generate, root: &Path) -> Vec<PathBuf> {
    let flags = &rule.fypp_flags;
    let separate = flags
        .windows(2)
        .filter(|pair| pair[0] == "-I" || pair[0] == "--include")
        .map(|pair| pair[1].as_str());
    let joined = flags
        .iter()
        .filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("--include=")));
    separate
        .chain(joined.filter(|folder| !folder.is_empty()))
        .map(|folder| paths::absolute(root, folder))
        .collect()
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
