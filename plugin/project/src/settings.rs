//! What the user chose on the command line and in the environment. The build folder keeps a copy,
//! so that plain `ninja` needs neither.

use fortmod_scanner::{Diagnostic, Layout, Options, Result, files, paths, words::shell_words};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const VERSION: u32 = 1;

/// The folder, inside a build folder, that holds fortmod's state.
pub const STATE_FOLDER: &str = ".fortmod";

/// These decide what pkg-config finds, and so are recorded.
pub const PKG_CONFIG_VARIABLES: [&str; 4] = [
    "PKG_CONFIG",
    "PKG_CONFIG_PATH",
    "PKG_CONFIG_LIBDIR",
    "PKG_CONFIG_SYSROOT_DIR",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModulesFirst {
    #[default]
    Auto,
    Always,
    Never,
}

/// What an fpm package takes from the environment, and no other project does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FpmSettings {
    /// FPM_FFLAGS, FPM_CFLAGS and FPM_CXXFLAGS. Unlike the plain ones, they go before the project's
    /// flags, and their paths start at its folder.
    pub flags: Vec<String>,
    pub c_flags: Vec<String>,
    pub cxx_flags: Vec<String>,
    /// Those that the manifest's flags and macros name. One that was not set is empty.
    pub variables: BTreeMap<String, String>,
}

/// The three folders are absolute in memory. On disk they are relative to the build folder, so
/// that a copy of a checkout never builds the original's sources.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub root: PathBuf,
    #[serde(skip)]
    pub build: PathBuf,
    /// Where relative paths in the flags start.
    pub flags_folder: PathBuf,
    pub compiler: Vec<String>,
    /// Neither --compiler nor FC was given, so that the project's file may choose.
    pub compiler_is_default: bool,
    /// The value of that file's `compiler` key from which `compiler` was found.
    pub compiler_key: Option<String>,
    /// Its layout is ignored: the field `layout` can tell a default from a choice.
    pub options: Options,
    /// None leaves the choice to fortmod.toml.
    pub layout: Option<Layout>,
    pub flags: Vec<String>,
    /// LDFLAGS, which go before the objects.
    pub link_flags: Vec<String>,
    /// LDLIBS, which go after them.
    pub link_libraries: Vec<String>,
    pub c_compiler: Vec<String>,
    pub c_flags: Vec<String>,
    #[serde(default = "default_cxx_compiler")]
    pub cxx_compiler: Vec<String>,
    pub cxx_flags: Vec<String>,
    /// The variables in `PKG_CONFIG_VARIABLES` that were set.
    pub pkg_config: BTreeMap<String, String>,
    /// The `mpifort` or `mpif90` that was on PATH.
    pub mpi_wrapper: Option<PathBuf>,
    pub archiver: Vec<String>,
    pub profile: Option<String>,
    /// Of an fpm package.
    pub features: Vec<String>,
    pub fpm: FpmSettings,
    pub exclude: Vec<String>,
    pub programs: Vec<String>,
    /// Build the tests even if that means fetching what they depend on.
    pub tests: bool,
    /// Where git dependencies go, if not into the build folder.
    #[serde(skip)]
    pub fetch_into: Option<PathBuf>,
    pub modules_first: ModulesFirst,
    pub cores: usize,
    #[serde(flatten)]
    pub shortcuts: fortmod_compile::Shortcuts,
    pub fortmod: PathBuf,
    pub ninja: PathBuf,
}

fn default_cxx_compiler() -> Vec<String> {
    vec!["c++".into()]
}

impl Settings {
    pub fn path(build: &Path) -> PathBuf {
        build.join(STATE_FOLDER).join("settings.json")
    }

    /// `build` is canonical.
    pub fn load(build: &Path) -> Result<Self> {
        let path = Self::path(build);
        let mut settings: Self = files::load_state(&path, VERSION).ok_or_else(|| {
            Diagnostic::unable(format!(
                "{} is missing, damaged or from a newer fortmod",
                path.display()
            ))
            .help("run `fortmod ninja` with your flags again")
        })?;
        settings.root = paths::absolute(build, &settings.root);
        settings.flags_folder = paths::absolute(build, &settings.flags_folder);
        settings.build = build.into();
        Ok(settings)
    }

    pub fn save(&self) -> Result<()> {
        if Self::load(&self.build).is_ok_and(|saved| saved == *self) {
            return Ok(());
        }
        let relative = |path| paths::relative(&self.build, path);
        let stored = Self {
            root: relative(&self.root),
            flags_folder: relative(&self.flags_folder),
            ..self.clone()
        };
        files::save_state(&Self::path(&self.build), VERSION, &stored)
    }

    /// Has the next build, also one by plain `ninja`, load the project again.
    pub fn invalidate_rules(&self) -> Result<()> {
        // Unlike a new date, a new file needs no right to the old one.
        let path = Self::path(&self.build);
        files::write_atomically(&path, &files::read(&path)?)
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        self.build.join(STATE_FOLDER).join(name)
    }

    /// fpm writes a file of the usual name too, into the same build folder.
    pub fn compile_commands(&self) -> PathBuf {
        const NAME: &str = "compile_commands.json";
        match self.build.join("cache.toml").exists() {
            true => self.state_file(NAME),
            false => self.build.join(NAME),
        }
    }

    /// One line on how the compilers and flags differ from those of `recorded`, if they do.
    pub fn differences_from(&self, recorded: &Self) -> Option<String> {
        let show = |words: &[String]| match words {
            [] => "none".into(),
            _ => format!("`{}`", shell_words(words)),
        };
        let pairs = self.choices().into_iter().zip(recorded.choices());
        let changed = pairs.filter(|(new, old)| new != old);
        let changed = changed
            .map(|((what, new), (_, old))| format!("{what} {} (was {})", show(&new), show(&old)));
        Some(Vec::from_iter(changed).join("; ")).filter(|line| !line.is_empty())
    }

    fn choices(&self) -> [(&str, Vec<String>); 9] {
        [
            ("compiler", self.compiler.clone()),
            ("flags", [&self.fpm.flags[..], &self.flags].concat()),
            ("profile", Vec::from_iter(self.profile.clone())),
            ("features", self.features.clone()),
            ("offload options", self.options.to_words()),
            (
                "link flags",
                [&self.link_flags[..], &self.link_libraries].concat(),
            ),
            ("C compiler", self.c_compiler.clone()),
            ("CFLAGS", [&self.fpm.c_flags[..], &self.c_flags].concat()),
            (
                "CXXFLAGS",
                [&self.fpm.cxx_flags[..], &self.cxx_flags].concat(),
            ),
        ]
    }

    /// How commands that run in the build folder name the absolute `path`. Relative names within
    /// the project let checkouts share cached results.
    pub fn name_of(&self, path: &Path) -> String {
        // Most are in the build folder, and comparing texts is much quicker than comparing paths.
        let in_build = || {
            path.to_str()?
                .strip_prefix(self.build.to_str()?)?
                .strip_prefix('/')
        };
        let name = match in_build() {
            Some(name) => name.into(),
            None if !path.starts_with(&self.root) && path != self.build => {
                return fortmod_scanner::paths::text(path);
            }
            None => fortmod_scanner::paths::text(paths::relative(&self.build, path)),
        };
        if name.starts_with(['-', '@']) {
            format!("./{name}")
        } else {
            name
        }
    }
}
