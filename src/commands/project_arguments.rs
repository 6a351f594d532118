//! The options that say which project is meant, and how it is compiled.

use crate::{
    arguments::{
        CompilerOptions, ShortcutOptions, program_words, variable, variable_words, working_folder,
    },
    display,
};
use clap::{Args, ValueEnum};
use fortmod_probe::Compiler;
use fortmod_project::{
    config::{self, Config},
    project::fpm,
    settings::{FpmSettings, ModulesFirst, PKG_CONFIG_VARIABLES, Settings},
};
use fortmod_scanner::{Diagnostic, Result, paths, words::to_text};
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Once,
};

#[derive(Args, Clone, Default)]
pub struct Folders {
    /// The project's folder [default: the nearest with a fortmod.toml or fpm.toml, else this one]
    #[arg(value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// The build folder [default: DIR/build, or $FPM_BUILD_DIR for an fpm package]
    #[arg(short = 'B', long = "build-folder", value_name = "BUILD")]
    pub build: Option<PathBuf>,
}

#[derive(Args, Clone)]
pub struct ProjectArguments {
    #[command(flatten)]
    pub folders: Folders,
    /// debug, release, or a profile of the project's own
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Features of an fpm package
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub features: Vec<String>,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Only this program, and what it can reach
    #[arg(long = "program", value_name = "NAME")]
    pub programs: Vec<String>,
    /// Write each file's modules in a quick step before its object
    #[arg(long, value_enum, value_name = "WHEN", default_value_t = When::Auto, num_args = 0..=1, require_equals = true, default_missing_value = "always")]
    pub modules_first: When,

    #[command(flatten)]
    pub compiler: CompilerOptions,
    #[command(flatten)]
    pub shortcuts: ShortcutOptions,
    /// The compiler's flags, for compiling and linking
    #[arg(last = true, value_name = "FLAGS")]
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum When {
    Auto,
    Always,
    Never,
}

impl When {
    /// None for `auto`.
    pub fn forced(self) -> Option<bool> {
        match self {
            Self::Auto => None,
            Self::Always => Some(true),
            Self::Never => Some(false),
        }
    }
}

impl Folders {
    /// Canonical.
    pub fn root(&self) -> Result<PathBuf> {
        static NOTE: Once = Once::new();
        let named = self.project.as_deref().unwrap_or(".".as_ref());
        let folder = named
            .canonicalize()
            .map_err(Diagnostic::io("open the project folder", named))?;
        if !folder.is_dir() {
            return Err(
                Diagnostic::unable(format!("{} is not a folder", folder.display()))
                    .help("name the project's folder, and pick a program with --program"),
            );
        }
        let Some(file) = config::file_above(&folder) else {
            return Ok(folder);
        };
        let above = file.parent().filter(|_| self.project.is_none());
        NOTE.call_once(|| match above {
            Some(_) => display::note(format_args!(
                "using {}; name `.` as DIR for this folder alone",
                file.display()
            )),
            None => display::note(format_args!(
                "taking {} by itself, without {}",
                named.display(),
                file.display()
            )),
        });
        Ok(above.map_or(folder, PathBuf::from))
    }

    pub fn build(&self, root: &Path) -> Result<PathBuf> {
        let here = working_folder()?;
        let build = paths::real(
            &self
                .build
                .as_ref()
                .map_or(usual_build(root), |path| paths::absolute(&here, path)),
        );
        if build == root {
            return Err(
                Diagnostic::unable("the build folder is the project's own folder")
                    .help("choose another with -B, or leave -B out"),
            );
        }
        Ok(build)
    }

    /// The build folder, if CMake has configured it.
    pub fn of_cmake(&self) -> Result<Option<PathBuf>> {
        let below = || usual_build(self.project.as_deref().unwrap_or(".".as_ref()));
        let if_configured = |folder: PathBuf| {
            folder
                .canonicalize()
                .ok()
                .filter(|folder| folder.join(fortmod_cmake::cache::FILE_NAME).exists())
        };
        Ok(
            match if_configured(self.build.clone().unwrap_or_else(below)) {
                None if self.build.is_none() => if_configured(usual_build(&self.root()?)),
                found => found,
            },
        )
    }

    pub fn refuse_cmake(&self) -> Result<()> {
        self.of_cmake()?.map_or(Ok(()), |folder| {
            let message = format!("{} is a build folder of CMake's", folder.display());
            Err(Diagnostic::unable(message)
                .help("choose another with -B, or use CMake's own commands"))
        })
    }
}

impl ProjectArguments {
    pub fn new(compiler: CompilerOptions) -> Self {
        let (features, exclude, programs, flags) = Default::default();
        Self {
            folders: Folders::default(),
            features,
            profile: None,
            exclude,
            programs,
            modules_first: When::Auto,
            shortcuts: ShortcutOptions::default(),
            compiler,
            flags,
        }
    }

    /// The first given option that only a build with fortmod's own rules can follow.
    pub fn own_build_option(&self) -> Option<&'static str> {
        let compiler = &self.compiler;
        let given = [
            ("--compiler", compiler.compiler.is_some()),
            ("--device-flags", !compiler.device_flags.is_empty()),
            ("--target-flags", !compiler.target_flags.is_empty()),
            ("--layout", compiler.layout.is_some()),
            ("--family", compiler.family.is_some()),
            ("--profile", self.profile.is_some()),
            ("--features", !self.features.is_empty()),
            ("--exclude", !self.exclude.is_empty()),
            ("--program", !self.programs.is_empty()),
            ("--modules-first", !matches!(self.modules_first, When::Auto)),
        ];
        given
            .into_iter()
            .find_map(|(option, is_given)| is_given.then_some(option))
    }

    /// Creates nothing. `jobs` lowers the count of cores that the build is planned for.
    pub fn settings(&self, jobs: Option<NonZeroUsize>) -> Result<Settings> {
        let here = working_folder()?;
        let root = self.folders.root()?;
        let build = self.folders.build(&root)?;
        if let Some(path) = [&here, &root, &build]
            .into_iter()
            .find(|path| path.to_str().is_none())
        {
            return Err(
                Diagnostic::unable(format!("the path {} is not UTF-8", path.display()))
                    .help("rename the folder"),
            );
        }
        let is_fpm = config::is_fpm_package(&root);
        // In an fpm package, a variable of fpm's takes the place of the plain one.
        let of_fpm = |plain: &str| {
            Some(format!("FPM_{plain}")).filter(|name| is_fpm && variable(name).is_some())
        };
        let name = |plain: &str| of_fpm(plain).unwrap_or(plain.into());
        let fpm_and_plain = |plain: &str| match of_fpm(plain) {
            Some(name) => variable_words(&name).map(|words| (words, Vec::new())),
            None => variable_words(plain).map(|words| (Vec::new(), words)),
        };
        let (fpm_flags, mut flags) = fpm_and_plain("FFLAGS")?;
        let (fpm_c_flags, c_flags) = fpm_and_plain("CFLAGS")?;
        let (fpm_cxx_flags, cxx_flags) = fpm_and_plain("CXXFLAGS")?;
        flags.extend_from_slice(&self.flags);
        let mut fpm = FpmSettings {
            flags: fpm_flags,
            c_flags: fpm_c_flags,
            cxx_flags: fpm_cxx_flags,
            ..FpmSettings::default()
        };
        if is_fpm {
            fpm.variables = fpm::named_variables(&root.join(config::FPM_FILE_NAME));
        }
        let named = CompilerOptions {
            compiler: self.compiler.compiler.clone().or(variable(&name("FC"))),
            ..self.compiler.clone()
        };
        let compiler_is_default = named.compiler.is_none();
        // A fault in the file is reported when the project is loaded, which `watch` survives.
        let config = compiler_is_default
            .then(|| Config::load(&root).ok())
            .flatten()
            .unwrap_or_default();
        let profile = self.profile.as_deref();
        let (compiler, flags) = match config.compiler(&root, profile)? {
            Some(compiler) => (compiler, flags),
            // Flags for offloading decide the default compiler, wherever they come from.
            None if compiler_is_default => {
                let all = [&fpm.flags[..], &flags].concat();
                (Compiler::default_for(&all, &here)?, flags)
            }
            None => named.compiler_with(flags, &here)?,
        };
        let with_value = |name: &&str| Some((name.to_string(), std::env::var(name).ok()?));
        let cores = std::thread::available_parallelism()
            .ok()
            .into_iter()
            .chain(jobs)
            .min();
        Ok(Settings {
            root,
            build,
            compiler: to_text(compiler.words())?,
            compiler_is_default,
            compiler_key: config.compiler_name(profile).cloned(),
            options: self.compiler.options()?,
            layout: self.compiler.chosen_layout()?,
            flags,
            link_flags: variable_words(&name("LDFLAGS"))?,
            link_libraries: variable_words("LDLIBS")?,
            c_compiler: tool(&name("CC"), &["cc"])?,
            c_flags,
            cxx_compiler: tool(&name("CXX"), &["c++"])?,
            cxx_flags,
            pkg_config: PKG_CONFIG_VARIABLES.iter().filter_map(with_value).collect(),
            mpi_wrapper: fortmod_project::packages::mpi_wrapper(),
            archiver: tool(&name("AR"), &[])?,
            profile: self.profile.clone(),
            features: self.features.clone(),
            fpm,
            exclude: self.exclude.clone(),
            programs: self.programs.clone(),
            tests: false,
            fetch_into: None,
            modules_first: match self.modules_first {
                When::Auto => ModulesFirst::Auto,
                When::Always => ModulesFirst::Always,
                When::Never => ModulesFirst::Never,
            },
            cores: cores.map_or(1, NonZeroUsize::get),
            shortcuts: self.shortcuts.shortcuts()?,
            fortmod: fortmod_scanner::environment::own_path()?,
            ninja: tool("NINJA", &["ninja", "ninja-build"])?
                .swap_remove(0)
                .into(),
            flags_folder: here,
        })
    }
}

/// The build folder where -B names none.
fn usual_build(root: &Path) -> PathBuf {
    match variable("FPM_BUILD_DIR") {
        Some(folder) if config::is_fpm_package(root) => root.join(folder),
        _ => root.join("build"),
    }
}

/// The program that a variable names, else the first of `usual` that is installed, else the first.
fn tool(name: &str, usual: &[&str]) -> Result<Vec<String>> {
    let installed = usual
        .iter()
        .find(|program| which::which(program).is_ok())
        .or(usual.first());
    let Some(text) = variable(name).or(installed.map(|program| program.to_string())) else {
        return Ok(Vec::new());
    };
    let mut words = program_words(name, &text)?;
    let first = words
        .first_mut()
        .ok_or_else(|| Diagnostic::unable(format!("{name} names no program")).help("unset it"))?;
    if let Ok(path) = which::which(&first) {
        *first = paths::absolute(&working_folder()?, path)
            .to_string_lossy()
            .into();
    }
    Ok(words)
}
