//! `fortmod cache stats` and `fortmod cache clear`

use super::Status;
use crate::{
    arguments::{ShortcutOptions, working_folder},
    display, remote,
};
use clap::{Args, Subcommand};
use fortmod_cache::Cache;
use fortmod_compile::{Shortcuts, Summary, last_compiles_under};
use fortmod_scanner::{Diagnostic, Result};
use std::{
    io::Write,
    path::{Path, PathBuf},
};

#[derive(Args)]
pub struct Arguments {
    /// The folder of the compile cache [default: $FORTMOD_CACHE_DIR, else $XDG_CACHE_HOME/fortmod]
    #[arg(long, global = true, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// The server whose counts are meant [default: $FORTMOD_REMOTE]
    #[arg(long, global = true, value_name = "URL")]
    remote: Option<String>,
    /// Take the settings of this build folder, and add its figures [default: the working folder, or ./build]
    #[arg(short = 'B', long = "build", global = true, value_name = "BUILD")]
    build: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the cache's size and limit, and the hits and misses of it and of the remote server
    Stats {
        /// Then start the counts again from zero
        #[arg(long)]
        reset: bool,
    },
    /// Remove every local entry, and reset the counts
    Clear,
}

pub fn run(arguments: &Arguments) -> Status {
    let options = ShortcutOptions {
        cache_dir: arguments.cache_dir.clone(),
        remote: arguments.remote.clone(),
        ..ShortcutOptions::default()
    };
    let (here, build) = (working_folder()?, recorded(arguments.build.as_deref())?);
    let below = build
        .as_ref()
        .map(|(_, shortcuts)| shortcuts.clone())
        .unwrap_or_default();
    let shortcuts = options.over(below.overruled_by_environment(&here))?;
    let cache = shortcuts.cache()?;
    match arguments.command {
        Command::Clear => {
            // What was stored before the cache was turned off is still there.
            Cache::open(shortcuts.cache_folder.as_deref())?
                .map_or(Ok(()), |cache| cache.clear())?;
            remote::clear(&shortcuts)?;
        }
        Command::Stats { reset } => {
            let mut lines = cache
                .as_ref()
                .map_or(vec!["folder: none, as the cache is off".into()], statistics);
            lines.extend(remote::statistics(&shortcuts)?);
            if let Some((folder, _)) = build {
                lines.push(format!("build folder: {}", folder.display()));
                lines.push(format!(
                    "as last built: {}",
                    Summary::of(&last_compiles_under(&folder))
                ));
            }
            display::print(|out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
            if reset {
                cache.map_or(Ok(()), |cache| cache.reset_counts())?;
                remote::clear(&shortcuts)?;
            }
        }
    }
    Ok(0)
}

/// The build folder, and the settings that it has recorded.
fn recorded(named: Option<&Path>) -> Result<Option<(PathBuf, Shortcuts)>> {
    let read = |folder: &Path| {
        let tree = fortmod_cmake::Tree::at(folder).ok()?;
        let of_cmake =
            fortmod_cmake::configuration::Configuration::load(&tree).map(|it| it.shortcuts);
        let own = || {
            fortmod_project::settings::Settings::load(&tree.top)
                .ok()
                .map(|it| it.shortcuts)
        };
        Some((tree.top.clone(), of_cmake.or_else(own)?))
    };
    match named {
        None => Ok(read(".".as_ref()).or_else(|| read("build".as_ref()))),
        Some(folder) => read(folder).map(Some).ok_or_else(|| {
            Diagnostic::unable(format!(
                "fortmod has not set up a build in {}",
                folder.display()
            ))
            .help("name a folder of `fortmod build` or `fortmod cmake`")
        }),
    }
}

fn statistics(cache: &Cache) -> Vec<String> {
    let statistics = cache.statistics();
    vec![
        format!("folder: {}", cache.root.display()),
        format!("entries: {}", statistics.entries),
        format!("bytes: {}", display::size(statistics.bytes)),
        format!("limit: {}", display::size(statistics.limit)),
        format!("hits: {}", statistics.hits),
        format!("misses: {}", statistics.misses),
    ]
}
