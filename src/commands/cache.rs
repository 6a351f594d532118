//! `fortmod cache stats` and `fortmod cache clear`

use super::Status;
use crate::{arguments::ShortcutOptions, display};
use bytesize::ByteSize;
use clap::{Args, Subcommand};
use fortmod_cache::{Cache, Statistics};
use fortmod_scanner::Diagnostic;
use std::{io::Write, path::PathBuf};

#[derive(Args)]
pub struct Arguments {
    /// The folder of the compile cache [default: $FORTMOD_CACHE_DIR]
    #[arg(long, global = true, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the cache's size and limit, and its hits and misses
    Stats,
    /// Remove every entry
    Clear,
}

pub fn run(arguments: &Arguments) -> Status {
    let options = ShortcutOptions {
        cache_dir: arguments.cache_dir.clone(),
        ..ShortcutOptions::default()
    };
    let folder = options.shortcuts()?.cache_folder.ok_or_else(|| {
        Diagnostic::unable("the cache is off, as FORTMOD_CACHE_DIR is not set")
            .help("set it to the cache's folder")
    })?;
    let cache = Cache::new(&folder)?;
    match arguments.command {
        Command::Clear => cache.clear()?,
        Command::Stats => display::print(|out| {
            let Statistics {
                entries,
                bytes,
                limit,
                hits,
                misses,
            } = cache.statistics();
            let size = |bytes| format!("{bytes} ({})", ByteSize(bytes).display().si());
            writeln!(out, "folder: {}\nentries: {entries}", folder.display())?;
            writeln!(
                out,
                "bytes: {}\nlimit: {}\nhits: {hits}\nmisses: {misses}",
                size(bytes),
                size(limit)
            )
        })?,
    }
    Ok(0)
}
