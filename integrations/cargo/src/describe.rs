//! From Cargo.toml, Cargo's profile and the environment to a project's description.

use crate::{
    cargo::{Cargo, given},
    exports::{self, Exports},
};
use fortmod_compile::Shortcuts;
use fortmod_probe::{Compiler, Invocation};
use fortmod_project::{
    config::{Config, Document, Table},
    project::fpm,
    settings::{PKG_CONFIG_VARIABLES, Settings},
};
use fortmod_scanner::{Diagnostic, Layout, Options, Result, files, paths, words::to_text};
use std::path::Path;

pub struct Description {
    pub settings: Settings,
    pub config: Config,
    pub compiler: Compiler,
    pub dependencies: Vec<Exports>,
}

impl Description {
    pub fn read(cargo: &Cargo) -> Result<Self> {
        let mut config = read_manifest(cargo)?;
        let (compiler, flags) = compiler_and_flags(cargo, &config)?;
        let family = Invocation::new(&compiler, &flags, &cargo.root, None)?
            .args
            .family;
        let dependencies = exports::of_dependencies(family)?;
        let names_products = config.names_products();
        let top = &mut config.top;
        if !names_products {
            let library = Table {
                sources: vec!["src".into()],
                uses: top.dependency.keys().cloned().collect(),
                generate: std::mem::take(&mut top.generate),
                ..Table::default()
            };
            top.library.insert(given("CARGO_PKG_NAME")?, library);
        }
        // The profile's flags go first, so that the crate's own flags and the user's overrule them.
        top.flags.splice(
            ..0,
            profile_flags(
                family.conventions().position_independent_flag,
                family.conventions().small_code_flag,
            )?,
        );
        top.c_flags
            .splice(..0, profile_flags("-fPIC", Some("-Os"))?);
        top.cxx_flags
            .splice(..0, profile_flags("-fPIC", Some("-Os"))?);
        top.module_folders.extend(
            dependencies
                .iter()
                .flat_map(|exports| exports.module_folders.clone()),
        );

        let build = cargo
            .out_folder
            .canonicalize()
            .map_err(Diagnostic::io("open", &cargo.out_folder))?;
        let profile = given("PROFILE")?;
        let target_folder = cargo.target_folder_in(&cargo.root);

        let settings = Settings {
            root: cargo.root.clone(),
            build: build.join("fortmod"),
            flags_folder: cargo.root.clone(),
            compiler: to_text(compiler.words())?,
            options: Options {
                device_flags: cargo.words("FORTMOD_DEVICE_FLAGS")?,
                ..Options::default()
            },
            layout: Layout::from_variable(cargo.variable(Layout::VARIABLE))?,
            flags,
            link_flags: cargo.words("LDFLAGS")?,
            link_libraries: cargo.words("LDLIBS")?,
            c_compiler: tool(cargo, "CC", &["cc"])?,
            c_flags: cargo.words("CFLAGS")?,
            cxx_compiler: tool(cargo, "CXX", &["c++"])?,
            cxx_flags: cargo.words("CXXFLAGS")?,
            pkg_config: PKG_CONFIG_VARIABLES
                .iter()
                .filter_map(|name| Some((name.to_string(), cargo.variable(name)?)))
                .collect(),
            mpi_wrapper: fortmod_project::packages::mpi_wrapper(),
            archiver: tool(cargo, "AR", &[])?,
            profile: config
                .top
                .profile_names()
                .contains(&&*profile)
                .then_some(profile),
            exclude: Vec::from_iter(
                target_folder
                    .map(|folder| format!("./{}", paths::relative(&cargo.root, &folder).display())),
            ),
            shortcuts: Shortcuts::default().overruled_by_environment(&cargo.root),
            ..Settings::default()
        };
        Ok(Self {
            settings,
            config,
            compiler,
            dependencies,
        })
    }
}

fn read_manifest(cargo: &Cargo) -> Result<Config> {
    let path = cargo.root.join("Cargo.toml");
    let unreadable = |cause: &dyn std::fmt::Display| {
        Diagnostic::unable(format!("cannot read {}: {cause}", path.display()))
    };
    let mut command = cargo_metadata::MetadataCommand::new();
    command
        .manifest_path(&path)
        .no_deps()
        .other_options(["--offline".into()]);
    // A vendored crate lies inside a workspace of which it is no member, and Cargo refuses that.
    // Its search for a workspace ends at CARGO_HOME.
    if let Some(vendor) = cargo
        .root
        .parent()
        .filter(|_| cargo.root.join(".cargo-checksum.json").exists())
    {
        command.env("CARGO_HOME", vendor);
    }
    let packages = command.exec().map_err(|cause| unreadable(&cause))?.packages;
    let package = packages
        .iter()
        .find(|package| paths::same_file(package.manifest_path.as_std_path(), &path));
    let package = package.ok_or_else(|| unreadable(&"it describes no package"))?;
    let table = match package.metadata.get("fortmod") {
        Some(value) => serde_json::from_value(value.clone())
            .map_err(|cause| unreadable(&format!("package.metadata.fortmod: {cause}")))?,
        None => {
            let help = "say how its sources are built in a [package.metadata.fortmod] table, which may be empty";
            fpm::refuse_to_drop_manifest(&cargo.root, help)?;
            toml::Table::new()
        }
    };
    let text = String::from_utf8_lossy(&files::read(&path)?).into_owned();
    Config::embedded(
        Document::new(&path, text, &["package", "metadata", "fortmod"]),
        table,
    )
}

/// The flags are those in FC, then FFLAGS.
fn compiler_and_flags(cargo: &Cargo, config: &Config) -> Result<(Compiler, Vec<String>)> {
    let (words, mut flags) = (cargo.words("FC")?, cargo.words("FFLAGS")?);
    let name_one = format!("name a compiler in FC or {}", cargo.for_target("FC"));
    let compiler = if !words.is_empty() {
        Compiler::split(&words, &cargo.root).map(|(compiler, in_name)| {
            flags.splice(..0, in_name.iter().cloned());
            compiler
        })
    } else if cargo.target != given("HOST")? {
        Err(Diagnostic::unable(format!(
            "no Fortran compiler is chosen for the target {}",
            cargo.target
        )))
    } else if let Some(compiler) = config.compiler(&cargo.root, Some(&given("PROFILE")?))? {
        Ok(compiler)
    } else {
        let tables = config.top.library.values().chain([&config.top]);
        let of_crate = tables.flat_map(|table| table.flags.iter().cloned());
        Compiler::default_for(
            &of_crate.chain(flags.clone()).collect::<Vec<_>>(),
            &cargo.root,
        )
    };
    Ok((compiler.map_err(|fault| fault.help(name_one))?, flags))
}

/// `small_code` is None for a compiler without optimisation levels.
fn profile_flags(position_independent: &str, small_code: Option<&str>) -> Result<Vec<String>> {
    let level = match &*given("OPT_LEVEL")? {
        "s" | "z" => small_code.map(String::from),
        level => small_code.map(|_| format!("-O{level}")),
    };
    let debug = !["false", "0", "none"].contains(&&*given("DEBUG")?);
    let mut flags = vec![position_independent.into()];
    flags.extend(level);
    flags.extend(debug.then(|| "-g".into()));
    Ok(flags)
}

/// With an absolute path, as commands run in the build folder.
fn tool(cargo: &Cargo, name: &str, usual: &[&str]) -> Result<Vec<String>> {
    let mut words = cargo.words(name)?;
    if words.is_empty() {
        words.extend(usual.iter().map(|word| word.to_string()));
    }
    if let Some(first) = words.first_mut()
        && let Ok(path) = which::which(Path::new(first))
    {
        *first = paths::absolute(&cargo.root, path).to_string_lossy().into();
    }
    Ok(words)
}
