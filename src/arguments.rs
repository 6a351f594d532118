//! The options that several commands share.

use clap::{
    Args, CommandFactory, Parser,
    builder::{PossibleValuesParser, TypedValueParser},
};
use fortmod_compile::Shortcuts;
use fortmod_probe::Compiler;
pub use fortmod_scanner::environment::{switch, variable, working_folder};
use fortmod_scanner::{Diagnostic, Family, Layout, Options, Result, paths};
use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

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

    /// Each option that is given, as the variable that says the same. A build tool passes those on to
    /// each compile.
    pub fn variables(&self) -> Result<Vec<(&'static str, OsString)>> {
        let here = working_folder()?;
        let folder =
            |folder: &Option<PathBuf>| Some(paths::absolute(&here, folder.as_ref()?).into());
        let text = |text: &Option<String>| text.clone().map(OsString::from);
        let value_if = |is_given: bool, value: &str| is_given.then(|| value.into());
        let all = [
            (
                "FORTMOD_PRUNE",
                text(&self.prune).or(value_if(self.no_prune, "0")),
            ),
            (
                "FORTMOD_CACHE",
                value_if(self.no_cache, "0").or(value_if(self.cache_dir.is_some(), "1")),
            ),
            ("FORTMOD_CACHE_DIR", folder(&self.cache_dir)),
            ("FORTMOD_BASE_DIR", folder(&self.base_dir)),
            ("FORTMOD_REMOTE", text(&self.remote)),
            ("FORTMOD_REMOTE_EXECUTE", value_if(self.remote_execute, "1")),
            (
                "FORTMOD_REMOTE_READ_ONLY",
                value_if(self.remote_read_only, "1"),
            ),
            ("FORTMOD_REMOTE_PLATFORM", text(&self.remote_platform)),
        ];
        Ok(all
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect())
    }

    /// Lets each option that is given overrule `below`.
    pub fn over(&self, below: Shortcuts) -> Result<Shortcuts> {
        let given = HashMap::<_, _>::from_iter(self.variables()?);
        let shortcuts = below.overruled(&working_folder()?, |name| given.get(name).cloned());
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
        match self.layout {
            None => Layout::from_variable(variable(Layout::VARIABLE)),
            chosen => Ok(chosen),
        }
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
