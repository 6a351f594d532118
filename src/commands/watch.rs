//! `fortmod watch`

use super::{Status, build};
use clap::Args;
use fortmod_watch::{self, Build, project::ProjectBuild};
use std::time::Duration;

#[derive(Args)]
#[group(id = "watch")]
pub struct Arguments {
    /// A shell command to run after each good build. The next change stops it
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// Look at the files this often, for file systems that send no events, such as NFS and Lustre
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "1", value_parser = interval)]
    poll: Option<Duration>,
    #[command(flatten)]
    build: build::Arguments,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds from 0.01 to 3600")
}

pub fn run(arguments: &Arguments) -> Status {
    let build: Box<dyn Build> = match arguments.build.cmake_build()? {
        Some(cmake) => Box::new(cmake),
        None => {
            let settings = arguments.build.project.settings(arguments.build.jobs)?;
            Box::new(ProjectBuild::new(
                settings,
                arguments.build.build_options()?,
                show,
            ))
        }
    };
    Err(fortmod_watch::run(
        build,
        arguments.run.clone(),
        arguments.poll,
        show,
    ))
}

fn show(diagnostics: &[fortmod_scanner::Diagnostic]) {
    crate::display::show(diagnostics);
}
