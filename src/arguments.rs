//! The command line. It is a promise to users' scripts: add to it, and change nothing.

use crate::commands::{cache, cmake, compile, compilers, project, tools};
use clap::{Args, Parser, Subcommand, builder::PossibleValuesParser, builder::TypedValueParser};
use fortmod_compile::Shortcuts;
use fortmod_probe::Compiler;
pub use fortmod_scanner::environment::{switch, variable, working_folder};
use fortmod_scanner::paths;
use fortmod_scanner::{Diagnostic, Family, Layout, Options, Result};
use std::path::{Path, PathBuf};

#[derive(Parser)]
#[command(version, about, args_override_self = true)]
pub struct Fortmod {
    #[command(subcommand)]
    pub command: Command,
}

// `defer` builds only the chosen command's options, which saves time in every compile. It would
// take the doc comment of an `Args` type for the command's summary, so those have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(flatten)]
    Project(Box<project::Command>),
    #[command(flatten)]
    Tools(tools::Command),
    #[command(flatten)]
    Compilers(compilers::Command),
    /// Compile with one module file per target; a launcher for any build system
    Compile(compile::Arguments),
    /// Run CMake, with the hook added when it configures
    Cmake(cmake::Arguments),
    /// Print the folder of the CMake files
    CmakeDir(cmake::FolderArguments),
    /// The steps of a CMake build
    #[command(subcommand, hide = true)]
    CmakeStep(cmake::Step),
    /// Look at or empty the compile cache
    Cache(cache::Arguments),
    /// Print the script that completes fortmod's arguments in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    ManPage,
}

// The options that let a compile be skipped, restored or run elsewhere.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Shortcuts")]
pub struct ShortcutOptions {
    /// Keep an object that a changed module cannot affect; with `auto`, only where that pays [default: $FORTMOD_PRUNE]
    #[arg(long, overrides_with = "no_prune", value_name = "WHEN", num_args = 0..=1, require_equals = true, default_missing_value = "always", value_parser = ["always", "auto"])]
    pub prune: Option<String>,
    /// Compile every user of a changed module
    #[arg(long)]
    pub no_prune: bool,
    /// Neither read nor fill the local cache [default: $FORTMOD_CACHE=0]
    #[arg(long, overrides_with = "cache_dir")]
    pub no_cache: bool,
    /// The folder of the compile cache [default: $FORTMOD_CACHE_DIR, else $XDG_CACHE_HOME/fortmod]
    #[arg(long, value_name = "FOLDER")]
    pub cache_dir: Option<PathBuf>,
    /// Pass paths under this folder as relative ones, so that checkouts share results [default: $FORTMOD_BASE_DIR]
    #[arg(long, value_name = "FOLDER")]
    pub base_dir: Option<PathBuf>,
    /// Share results through this server: grpc://HOST:PORT[/INSTANCE] or grpcs://... [default: $FORTMOD_REMOTE]
    #[arg(long, value_name = "URL")]
    pub remote: Option<String>,
    /// Generate code on the server of --remote [default: $FORTMOD_REMOTE_EXECUTE]
    #[arg(long)]
    pub remote_execute: bool,
    /// Take results from the server of --remote, and send it none [default: $FORTMOD_REMOTE_READ_ONLY]
    #[arg(long)]
    pub remote_read_only: bool,
    /// Platform properties, which pick the server's workers [default: $FORTMOD_REMOTE_PLATFORM]
    #[arg(long, value_name = "NAME=VALUE,...")]
    pub remote_platform: Option<String>,
}

impl ShortcutOptions {
    /// The options, over the environment.
    pub fn shortcuts(&self) -> Result<Shortcuts> {
        self.over(Shortcuts::default().overruled_by_environment(&working_folder()?))
    }

    /// The options that are given, as variables for a build tool to pass on to each compile.
    pub fn variables(&self) -> Result<Vec<(&'static str, std::ffi::OsString)>> {
        let given = [
            self.prune.is_some() || self.no_prune,
            self.no_cache || self.cache_dir.is_some(),
            self.cache_dir.is_some(),
            self.base_dir.is_some(),
            self.remote.is_some(),
            self.remote_execute,
            self.remote_read_only,
            self.remote_platform.is_some(),
        ];
        let variables = self.shortcuts()?.variables().into_iter().zip(given);
        Ok(variables
            .filter_map(|(variable, is_given)| is_given.then_some(variable))
            .collect())
    }

    /// Lets each option that is given overrule `below`.
    pub fn over(&self, below: Shortcuts) -> Result<Shortcuts> {
        let here = working_folder()?;
        let absolute =
            |folder: &Option<PathBuf>| folder.as_ref().map(|path| paths::absolute(&here, path));
        let shortcuts = Shortcuts {
            prune: self.prune.is_some() || (below.prune && !self.no_prune),
            prune_if_worthwhile: self
                .prune
                .as_ref()
                .map_or(below.prune_if_worthwhile, |when| when == "auto"),
            no_cache: self.no_cache || (below.no_cache && self.cache_dir.is_none()),
            cache_folder: absolute(&self.cache_dir).or(below.cache_folder),
            base_folder: absolute(&self.base_dir).or(below.base_folder),
            remote: self.remote.clone().or(below.remote),
            remote_execute: self.remote_execute || below.remote_execute,
            remote_read_only: self.remote_read_only || below.remote_read_only,
            remote_platform: self.remote_platform.clone().or(below.remote_platform),
        };
        crate::remote::check_settings(&shortcuts).map(|()| shortcuts)
    }
}

// The options that every command with a compiler takes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Compiler options")]
pub struct CompilerOptions {
    /// The Fortran compiler [default: $FC, else gfortran or flang]
    #[arg(long, value_name = "FC")]
    pub compiler: Option<String>,
    /// Flags for device runs of the front end only [default: $FORTMOD_DEVICE_FLAGS]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub device_flags: Vec<String>,
    /// Flags for one device, named by its target name, triple or architecture
    #[arg(long, value_name = "TARGET=FLAGS")]
    pub target_flags: Vec<String>,
    /// Where each target's module files go [default: $FORTMOD_LAYOUT, else suffix]
    #[arg(long, value_parser = PossibleValuesParser::new(Layout::ALL.map(Layout::name)).try_map(|name| name.parse::<Layout>()))]
    pub layout: Option<Layout>,
    /// The family of a compiler that fortmod does not recognise
    #[arg(long, value_parser = PossibleValuesParser::new(Family::ALL.map(Family::name)).try_map(|name| Family::from_name(&name).ok_or("unknown family")))]
    pub family: Option<Family>,
}

impl CompilerOptions {
    /// None if the user has not chosen.
    pub fn chosen_layout(&self) -> Result<Option<Layout>> {
        let from_environment = variable("FORTMOD_LAYOUT")
            .filter(|_| self.layout.is_none())
            .map(|name| {
                name.parse().map_err(|help| {
                    Diagnostic::unable(format!("FORTMOD_LAYOUT holds `{name}`, which is no layout"))
                        .help(help)
                })
            });
        Ok(self.layout.or(from_environment.transpose()?))
    }

    pub fn options(&self) -> Result<Options> {
        let device_flags = match self.device_flags.is_empty() {
            true => variable_words("FORTMOD_DEVICE_FLAGS")?,
            false => split("--device-flags", &self.device_flags.join(" "))?,
        };
        let for_target = |text: &String| match text.split_once('=') {
            Some((target, flags)) if !target.starts_with('-') => {
                Ok((target.to_owned(), split("--target-flags", flags)?))
            }
            _ => Err(Diagnostic::unable(format!("`{text}` names no target"))
                .help("write --target-flags=gfx90a=-DNAME")),
        };
        Ok(Options {
            layout: self.chosen_layout()?.unwrap_or_default(),
            device_flags,
            target_flags: self
                .target_flags
                .iter()
                .map(for_target)
                .collect::<Result<_>>()?,
            family: self.family,
        })
    }

    /// The compiler, and all its flags: those in FC, those in FFLAGS, then `flags`.
    pub fn compiler_and_flags(
        &self,
        flags: &[String],
        folder: &Path,
    ) -> Result<(Compiler, Vec<String>)> {
        self.compiler_with([variable_words("FFLAGS")?, flags.to_vec()].concat(), folder)
    }

    /// As `compiler_and_flags`, without FFLAGS.
    pub fn compiler_with(
        &self,
        flags: Vec<String>,
        folder: &Path,
    ) -> Result<(Compiler, Vec<String>)> {
        let words = self
            .compiler
            .clone()
            .or_else(|| variable("FC"))
            .map_or(Ok(Vec::new()), |text| program_words("FC", &text))?;
        if words.is_empty() {
            return Ok((Compiler::default_for(&flags, folder)?, flags));
        }
        let (compiler, in_name) = Compiler::split(&words, folder)?;
        Ok((compiler, [in_name, &flags].concat()))
    }
}

pub fn variable_words(name: &str) -> Result<Vec<String>> {
    split(name, &variable(name).unwrap_or_default())
}

/// A path with a space in it is one word. Anything else is split as by a shell.
pub fn program_words(what: &str, text: &str) -> Result<Vec<String>> {
    if Path::new(text).is_file() {
        Ok(vec![text.into()])
    } else {
        split(what, text)
    }
}

pub fn split(what: &str, text: &str) -> Result<Vec<String>> {
    shlex::split(text).ok_or_else(|| {
        Diagnostic::unable(format!("{what} has a quote that is not closed: {text}"))
            .help("quote its words as in a shell")
    })
}

/// The program's arguments. `compile` may be left out before `[OPTIONS] -- FC ARGS`, because Meson
/// takes a compiler's second word for a program unless it starts with a dash.
pub fn words() -> Vec<std::ffi::OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let starts_with_option =
        (words.get(1)).is_some_and(|word| word.as_encoded_bytes().starts_with(b"--"));
    if starts_with_option && words.iter().any(|word| word == "--") {
        words.insert(1, "compile".into());
    }
    words
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn each_command_keeps_its_own_summary_when_its_options_are_built() {
        let summaries = |command: &clap::Command| {
            let commands = command
                .get_subcommands()
                .filter(|each| each.get_name() != "help");
            Vec::from_iter(commands.map(|each| each.get_about().cloned()))
        };
        let mut command = super::Fortmod::command();
        let listed = summaries(&command);
        command.build();
        assert_eq!(summaries(&command), listed);
    }
}
