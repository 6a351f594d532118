//! `fortmod bundle list` and `fortmod bundle extract`

use super::Status;
use crate::display;
use clap::Subcommand;
use fortmod_scanner::{Diagnostic, Result, files, modules::bundle::Bundle};
use std::{
    io::Write,
    path::{Path, PathBuf},
};

#[derive(Subcommand)]
pub enum Command {
    /// Print each variant's target, file name and size
    List { bundle: PathBuf },
    /// Write the variants as files, named as in the suffix layout
    Extract {
        bundle: PathBuf,
        /// The folder to write into
        #[arg(short, long, value_name = "FOLDER", default_value = ".")]
        output: PathBuf,
        /// Write the variant of this target or architecture alone, under the module's usual file name
        #[arg(long, value_name = "TARGET")]
        target: Option<String>,
    },
}

pub fn run(command: &Command) -> Status {
    match command {
        Command::List { bundle } => list(&Bundle::read(bundle)?),
        Command::Extract {
            bundle,
            output,
            target,
        } => extract(&Bundle::read(bundle)?, output, target.as_deref()),
    }?;
    Ok(0)
}

fn list(bundle: &Bundle) -> Result<()> {
    display::print(|out| {
        let mut variants = bundle.variants.iter();
        variants.try_for_each(|(target, contents)| {
            writeln!(
                out,
                "{target}\t{}\t{}",
                bundle.member_name(target),
                contents.len()
            )
        })
    })
}

fn extract(bundle: &Bundle, folder: &Path, only: Option<&str>) -> Result<()> {
    let is_meant = |target: &str| {
        only.is_none_or(|only| target == only || target.ends_with(&format!("-{only}")))
    };
    let wanted = bundle
        .variants
        .iter()
        .filter(|(target, _)| is_meant(target));
    let name = |target| bundle.member_name(if only.is_some() { "host" } else { target });
    let wanted: Vec<_> = wanted
        .map(|(target, contents)| (folder.join(name(target)), contents))
        .collect();
    if wanted.is_empty() {
        let known = Vec::from_iter(bundle.variants.keys().map(String::as_str)).join(", ");
        return Err(Diagnostic::unable(format!(
            "the bundle has no variant for {}",
            only.unwrap_or("any target")
        ))
        .help(format!("it has: {known}")));
    }
    let is_in_the_way = |(path, contents): &&(PathBuf, &Vec<u8>)| {
        path.symlink_metadata().is_ok() && std::fs::read(path).ok().as_ref() != Some(contents)
    };
    if let Some((path, _)) = wanted.iter().find(is_in_the_way) {
        return Err(
            Diagnostic::unable(format!("{} exists, with other contents", path.display()))
                .help("choose another folder with --output"),
        );
    }
    wanted
        .iter()
        .try_for_each(|(path, contents)| files::write_if_changed(path, contents).map(drop))
}
