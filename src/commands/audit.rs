//! `fortmod audit`

use super::Status;
use crate::{
    arguments::launcher_options,
    display::{self, Format},
};
use clap::Args;
use fortmod_audit::{Audit, BuildFolder, audit};
use fortmod_project::check::finding::{self, Verdict};
use fortmod_scanner::paths;
use serde_json::json;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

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
    /// For a Makefile: write the prerequisites that it lacks to a file of this name beside it, for inclusion
    #[arg(long, value_name = "NAME")]
    write_prerequisites: Option<PathBuf>,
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
    let written = arguments.write_prerequisites.as_deref();
    if let Some(name) = written {
        audit.write_prerequisites(name)?;
    }
    match arguments.format {
        Format::Text => display::print_styled(&text(&audit, written)),
        Format::Json => {
            let mut json = finding::json(&audit.findings);
            json["sources"] = audit.sources.len().into();
            json["devices"] = json!(audit.devices);
            json["uses_fortmod"] = audit.uses_fortmod.into();
            json["parallel_make_is_safe"] = json!(audit.parallel_make_is_safe());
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

fn text(audit: &Audit, written: Option<&Path>) -> String {
    let targets = ["the host"]
        .into_iter()
        .chain(audit.devices.iter().map(String::as_str));
    let mut text = String::new();
    if !audit.sources.is_empty() {
        text += &format!(
            "audited {} for {}: {}\n",
            display::count(audit.sources.len(), "source"),
            Vec::from_iter(targets).join(", "),
            display::tally(&audit.findings)
        );
    }
    if !audit.makefiles.is_empty() {
        text += &match audit.parallel_make_is_safe() {
            Some(true) => "Plain `make -j` is safe, for compiles and links.\n".into(),
            Some(false) => format!(
                "Plain `make -j` is not safe: {} may be made too early, or be left stale.\n",
                display::count(audit.unsafe_targets, "target")
            ),
            None => "Whether plain `make -j` is safe cannot be told.\n".to_owned(),
        };
    }
    if !text.is_empty() && !audit.findings.is_empty() {
        text.push('\n');
    }
    text += &display::findings(&audit.findings);
    for (makefile, lines) in &audit.lacking_lines {
        let makefile = makefile.display();
        text += &match written {
            Some(name) => format!(
                "For plain Make, end {makefile} with: include {}\n",
                name.display()
            ),
            None => format!(
                "For plain Make, add these lines to the end of {makefile}:\n\n{}\n\n",
                lines.join("\n")
            ),
        };
    }
    text + &match &audit.remedy {
        Some(command) => format!("To turn fortmod on for this build:\n{command}\n"),
        None if audit.uses_fortmod => "This build goes through fortmod.\n".into(),
        None if audit.sources.is_empty() => String::new(),
        None => "To turn fortmod on, start each Fortran compile with:\nfortmod compile --\n".into(),
    }
}
