//! `fortmod cache stats` and `fortmod cache clear`

use super::Status;
use crate::{arguments::ShortcutOptions, display, remote};
use bytesize::ByteSize;
use clap::{Args, Subcommand};
use fortmod_cache::Cache;
use fortmod_scanner::{Diagnostic, Result};
use std::{
    io::Write,
    path::{Path, PathBuf},
};

#[derive(Args)]
pub struct Arguments {
    /// The folder of the compile cache [default: $FORTMOD_CACHE_DIR]
    #[arg(long, global = true, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// The server whose counts are meant [default: $FORTMOD_REMOTE]
    #[arg(long, global = true, value_name = "URL")]
    remote: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the cache's size and limit, and the hits and misses of it and of the remote server
    Stats,
    /// Remove every local entry, and reset the counts
    Clear,
}

pub fn run(arguments: &Arguments) -> Status {
    let options = ShortcutOptions {
        cache_dir: arguments.cache_dir.clone(),
        remote: arguments.remote.clone(),
        ..ShortcutOptions::default()
    };
    let shortcuts = options.shortcuts()?;
    let folder = shortcuts.cache_folder.as_deref();
    if folder.is_none() && shortcuts.remote.is_none() {
        let off = Diagnostic::unable("the cache is off, as FORTMOD_CACHE_DIR is not set");
        return Err(off
            .help("set it to the cache's folder, or FORTMOD_REMOTE to a server")
            .into());
    }
    match arguments.command {
        Command::Clear => {
            folder.map_or(Ok(()), |folder| Cache::new(folder)?.clear())?;
            remote::clear(&shortcuts)?;
        }
        Command::Stats => {
            let mut lines = folder.map_or(Ok(Vec::new()), statistics)?;
            lines.extend(remote::statistics(&shortcuts)?);
            display::print(|out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
        }
    }
    Ok(0)
}

fn statistics(folder: &Path) -> Result<Vec<String>> {
    let statistics = Cache::new(folder)?.statistics();
    Ok(vec![
        format!("folder: {}", folder.display()),
        format!("entries: {}", statistics.entries),
        format!("bytes: {}", size(statistics.bytes)),
        format!("limit: {}", size(statistics.limit)),
        format!("hits: {}", statistics.hits),
        format!("misses: {}", statistics.misses),
    ])
}

pub fn size(bytes: u64) -> String {
    format!("{bytes} ({})", ByteSize(bytes).display().si())
}
