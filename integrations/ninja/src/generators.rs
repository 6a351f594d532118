//! Runs the source generators through a manifest of their own. A source has to exist before it
//! can be scanned, so they cannot be edges of the manifest that the scan yields.

use crate::{
    manifest::{command, label},
    ownership,
    syntax::{Edge, HEADING},
};
use fortmod_project::{project::generate::Generation, settings::Settings};
use fortmod_scanner::{Diagnostic, Digest, Result, files, paths::text};
use std::{io::Write, process::Command};

const RULES: &str = "\
builddir = .fortmod/generators
rule generate
  command = cd $root && $arguments
  description = Generate $label
";

pub fn run(settings: &Settings, generations: &[Generation]) -> Result<()> {
    if generations.is_empty() {
        return Ok(());
    }
    let mut manifest = format!("{HEADING}{RULES}");
    for generation in generations {
        // Ninja overlooks an input that was replaced by an older file, but not a changed command.
        let identify = |path| {
            (
                path,
                files::Stamp::of(path).map(|stamp| (stamp.modified, stamp.size)),
            )
        };
        let inputs = Digest::of_value(
            &generation
                .inputs
                .iter()
                .map(|path| identify(path.as_path()))
                .collect::<Vec<_>>(),
        );
        let arguments = format!("{} # {inputs}", command(&generation.command)?);
        let root = text(fortmod_scanner::paths::relative(
            &settings.build,
            &generation.folder,
        ));
        let variables = vec![
            ("root", command(&[format!("./{root}")])?),
            ("arguments", arguments),
            label(&settings.root, &generation.inputs[0])?,
        ];
        let (outputs, inputs) = (vec![generation.output.clone()], generation.inputs.clone());
        Edge {
            rule: "generate",
            outputs,
            inputs,
            variables,
            ..Edge::default()
        }
        .write(settings, &mut manifest)?;
    }
    let path = settings.state_file("generators.ninja");
    if !path.exists() && !ownership::has_own_manifest(settings) {
        let mut outputs = generations.iter().map(|generation| &generation.output);
        if let Some(foreign) = outputs.find(|output| ownership::is_taken(output)) {
            return Err(ownership::not_ours(foreign));
        }
    }
    files::write_if_changed(&path, manifest.as_bytes())?;
    let mut ninja = Command::new(&settings.ninja);
    ninja
        .arg("-f")
        .arg(&path)
        .current_dir(&settings.build)
        .env_remove("NINJA_STATUS");
    let output = ninja
        .output()
        .map_err(Diagnostic::io("run", &settings.ninja))?;
    let messages = [output.stdout, output.stderr].concat();
    if !messages.starts_with(b"ninja: no work to do") {
        drop(std::io::stderr().write_all(&messages));
    }
    match generations
        .iter()
        .find(|generation| !generation.output.is_file())
    {
        _ if !output.status.success() => {
            Err(Diagnostic::fault("a source generator failed").help("its own message is above"))
        }
        Some(Generation { output, inputs, .. }) => Err(Diagnostic::fault(format!(
            "the generator for {} did not write {}",
            inputs[0].display(),
            output.display()
        ))
        .help("make its `command` write to {output}")),
        None => Ok(()),
    }
}
