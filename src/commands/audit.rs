//! `fortmod audit`

use super::Status;
use crate::{
    arguments::CompilerOptions,
    display::{self, Format},
};
use clap::{Args, CommandFactory, Parser};
use fortmod_audit::{Audit, BuildFolder, audit};
use fortmod_project::check::finding::{self, Verdict};
use fortmod_scanner::{Diagnostic, Options, Result, paths};
use serde_json::json;
use std::{ffi::OsString, path::PathBuf};

#[derive(Args)]
pub struct Arguments {
    /// The folder that holds build.ninja or a Makefile. Nothing in it is changed
    #[arg(value_name = "BUILD")]
    build: PathBuf,
    /// Only this configuration of a Ninja Multi-Config build
    #[arg(long, value_name = "NAME")]
    config: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// For a Makefile: the variables and goals that it is built with
    #[arg(last = true, value_name = "MAKE-ARGUMENTS")]
    make_arguments: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Status {
    let audit = audit(&BuildFolder {
        path: &arguments.build,
        configuration: arguments.config.as_deref(),
        make_arguments: &arguments.make_arguments,
        read_options: launcher_options,
    });
    match arguments.format {
        Format::Text => display::print_styled(&text(&audit)),
        Format::Json => {
            let mut json = finding::json(&audit.findings);
            json["sources"] = audit.sources.len().into();
            json["devices"] = json!(audit.devices);
            json["uses_fortmod"] = audit.uses_fortmod.into();
            json["command"] = json!(audit.remedy);
            let lacking = audit.lacking_lines.iter();
            json["prerequisites"] = lacking
                .map(|(makefile, lines)| json!({"makefile": paths::text(makefile), "lines": lines}))
                .collect();
            display::print_json(&json)
        }
    }?;
    Ok(Verdict::of(&audit.findings) as u8)
}

fn text(audit: &Audit) -> String {
    let targets = ["the host"]
        .into_iter()
        .chain(audit.devices.iter().map(String::as_str));
    let mut text = display::findings(&audit.findings);
    if !audit.sources.is_empty() {
        text += &format!(
            "audited {} for {}: {}\n",
            display::count(audit.sources.len(), "source"),
            Vec::from_iter(targets).join(", "),
            display::tally(&audit.findings)
        );
    }
    for (makefile, lines) in &audit.lacking_lines {
        text += &format!(
            "For plain Make, add these lines to the end of {}:\n\n{}\n\n",
            makefile.display(),
            lines.join("\n")
        );
    }
    text + &match &audit.remedy {
        Some(command) => format!("To turn fortmod on for this build:\n{command}\n"),
        None if audit.uses_fortmod => "This build goes through fortmod.\n".into(),
        None if audit.sources.is_empty() => String::new(),
        None => "To turn fortmod on, start each Fortran compile with:\nfortmod compile --\n".into(),
    }
}

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct Launcher {
    #[command(flatten)]
    compiler: CompilerOptions,
}

/// The compiler options among a launcher's words. Its other options do not change what a module holds.
pub fn launcher_options(words: &[OsString]) -> Result<Options> {
    let words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
    let command = Launcher::command();
    let is_known = |word: &str| {
        let name = word
            .split('=')
            .next()
            .and_then(|name| name.strip_prefix("--"));
        name.is_some()
            && command
                .get_arguments()
                .any(|option| option.get_long() == name)
    };
    let (mut kept, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.find(|word| is_known(word)) {
        kept.push(word);
        if !word.contains('=') {
            kept.extend(words.next());
        }
    }
    let launcher = Launcher::try_parse_from(kept).map_err(|error| {
        let cause = error.to_string();
        Diagnostic::unable(format!(
            "the build starts fortmod with options that it refuses\n{}",
            cause.lines().next().unwrap_or_default()
        ))
        .help("correct the launcher, and configure the build again")
    })?;
    launcher.compiler.options()
}
