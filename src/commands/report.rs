//! `fortmod report`

use super::Status;
use crate::{arguments::launcher_options, display};
use clap::{Args, ValueEnum};
use fortmod_audit::{BuildFolder, holds_build};
use fortmod_report::{Report, html, text, trace};
use std::{
    ffi::OsString,
    io::Write,
    path::{Path, PathBuf},
};

#[derive(Args)]
pub struct Arguments {
    /// The build folder, or a Makefile's. Nothing in it is changed [default: build if that is one, else this folder]
    #[arg(value_name = "BUILD")]
    build: Option<PathBuf>,
    /// This configuration of a Ninja Multi-Config build
    #[arg(long, value_name = "NAME")]
    config: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// For a Makefile: the variables and goals that it is built with
    #[arg(last = true, value_name = "MAKE-ARGUMENTS")]
    make_arguments: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// One page that needs no other file
    Html,
    /// For Perfetto
    Trace,
}

pub fn run(arguments: &Arguments) -> Status {
    let usual = Path::new(if holds_build("build".as_ref()) {
        "build"
    } else {
        "."
    });
    let named = BuildFolder {
        path: arguments.build.as_deref().unwrap_or(usual),
        configuration: arguments.config.as_deref(),
        make_arguments: &arguments.make_arguments,
        read_options: launcher_options,
    };
    let build = named.open()?;
    tracing::debug!("opened the build");
    let report = Report::new(&build)?;
    display::print(|out| match arguments.format {
        Format::Text => out.write_all(text::write(&report).as_bytes()),
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&report)?),
        Format::Html => out.write_all(html::write(&report).as_bytes()),
        Format::Trace => writeln!(out, "{}", trace::write(&report)),
    })?;
    // Freeing a large graph piece by piece would only delay the exit.
    std::mem::forget(build);
    Ok(0)
}
