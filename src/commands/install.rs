//! `fortmod install`

use super::{Status, build};
use crate::{arguments::working_folder, display};
use clap::Args;
use fortmod_project::install::Plan;
use fortmod_scanner::paths;
use std::path::PathBuf;

#[derive(Args)]
#[group(id = "install")]
pub struct Arguments {
    /// The folder that gets bin, lib and include. $DESTDIR is put before it
    #[arg(long, value_name = "PREFIX")]
    prefix: PathBuf,
    #[command(flatten)]
    build: build::Arguments,
}

pub fn run(arguments: &Arguments) -> Status {
    let here = working_folder()?;
    // A shell leaves the tilde in `--prefix=~/x` as it is.
    let in_home = arguments
        .prefix
        .strip_prefix("~")
        .ok()
        .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let prefix = paths::absolute(&here, in_home.as_ref().unwrap_or(&arguments.prefix));
    let settings = arguments.build.settings()?;
    let generated = build::generate(&settings)?;
    let plan = Plan::new(&generated.project, &generated.steps, &prefix)?;
    if !arguments.build.build_outputs(&settings, &plan.outputs)? {
        return Ok(1);
    }
    let mut root = std::env::var_os("DESTDIR").unwrap_or_default();
    root.push(&prefix);
    let root = paths::absolute(&here, root);
    let files = display::count(plan.write(&root)?, "file");
    display::print_styled(&format!("installed {files} in {}\n", root.display()))?;
    Ok(0)
}
