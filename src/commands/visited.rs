//! The sources that `check` and `explain` look at: a project's, or those of the build that -B names.

use super::project_arguments::ProjectArguments;
use crate::arguments::launcher_options;
use fortmod_audit::{Build, BuildFolder, holds_build};
use fortmod_compile::compare_variants;
use fortmod_project::{discover::pattern_for, project::Project, settings::Settings};
use fortmod_scanner::{
    Diagnostic, Faults, Result,
    diagnostic::Severity,
    files,
    modules::{
        graph::{Graph, UnitId},
        modfile::difference::Comparison,
    },
    words,
};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub enum Visited {
    /// Loaded without touching its build folder.
    Project {
        project: Box<Project>,
        /// The folder in which a build would go.
        build: PathBuf,
        /// Stands in for that, and holds the generated sources.
        _scratch: TempDir,
    },
    Build(Box<Build>),
}

/// Opens the build that -B names. The profile picks a configuration, and the flags go to Make.
pub fn open(folder: &Path, arguments: &ProjectArguments) -> Result<Build> {
    let without_profile = ProjectArguments {
        profile: None,
        ..arguments.clone()
    };
    let is_generated = ["build.ninja", fortmod_cmake::cache::FILE_NAME]
        .iter()
        .any(|name| folder.join(name).exists());
    let flags = (is_generated && !arguments.flags.is_empty()).then_some("flags after `--`");
    if let Some(option) = without_profile.own_build_option().or(flags) {
        let message = format!(
            "{} has its own compiler, flags and sources, so {option} cannot apply",
            folder.display()
        );
        return Err(Diagnostic::unable(message).help("leave that out, or leave -B out"));
    }
    BuildFolder {
        path: folder,
        configuration: arguments.profile.as_deref(),
        make_arguments: &words::owned(&arguments.flags),
        read_options: launcher_options,
    }
    .open()
}

impl Visited {
    pub fn load(arguments: &ProjectArguments) -> std::result::Result<Self, Faults> {
        let named = arguments
            .folders
            .build
            .as_ref()
            .and_then(|folder| folder.canonicalize().ok());
        let recorded = named
            .as_ref()
            .and_then(|folder| Settings::load(folder).ok());
        let is_redescribed = arguments.own_build_option().is_some() || !arguments.flags.is_empty();
        let mut settings = match (named, recorded) {
            (Some(folder), None) if holds_build(&folder) => {
                return Ok(Self::Build(open(&folder, arguments)?.into()));
            }
            (_, Some(recorded))
                if !is_redescribed
                    && (arguments.folders.project.is_none()
                        || arguments.folders.root()? == recorded.root) =>
            {
                recorded
            }
            _ => arguments.settings(None)?,
        };
        let scratch = files::scratch_folder()?;
        let build = std::mem::replace(
            &mut settings.build,
            fortmod_scanner::paths::real(scratch.path()),
        );
        settings.fetch_into = Some(build.clone());
        // A build would not look for sources in its own folder.
        if let Ok(inside) = build.strip_prefix(&settings.root) {
            settings.exclude.push(pattern_for(inside));
        }
        Ok(Self::Project {
            project: fortmod_ninja::load_project(&settings)?.into(),
            build,
            _scratch: scratch,
        })
    }

    pub fn graph(&self) -> &Graph {
        match self {
            Self::Project { project, .. } => &project.graph,
            Self::Build(build) => &build.graph,
        }
    }

    /// Where a file's name may start, besides the working folder.
    pub fn root(&self) -> &Path {
        match self {
            Self::Project { project, .. } => &project.settings.root,
            Self::Build(build) => &build.folder,
        }
    }

    /// The place in the real build folder of a file that the graph says is built.
    pub fn built_path(&self, path: &Path) -> PathBuf {
        match self {
            Self::Project { project, build, .. } => path
                .strip_prefix(&project.settings.build)
                .map_or(path.into(), |inside| build.join(inside)),
            Self::Build(_) => path.into(),
        }
    }

    pub fn compare(&self, units: &[UnitId]) -> Result<Comparison> {
        match self {
            Self::Project { project, .. } => compare(&project.graph, &project.compiler, units),
            Self::Build(build) => build.compare_variants(units),
        }
    }

    /// For two units of one scope.
    pub fn are_linked_together(&self, first: UnitId, second: UnitId) -> bool {
        match self {
            // Of the sources beside an fpm package's programs, each program links those under its own folder.
            Self::Project { project, .. } => {
                let [a, b] = [first, second].map(|id| project.graph.units[id].source.parent());
                !project.products[project.graph.units[first].scope].is_support()
                    || a.zip(b)
                        .is_some_and(|(a, b)| a.starts_with(b) || b.starts_with(a))
            }
            Self::Build(build) => {
                let [a, b] = [first, second].map(|id| build.compiles[id].library_folder());
                a.is_some() && a == b
            }
        }
    }

    /// What loading had to say.
    pub fn remarks(&self) -> impl Iterator<Item = &Diagnostic> {
        let all = match self {
            Self::Project { project, .. } => &project.warnings,
            Self::Build(build) => &build.unknown,
        };
        all.iter()
            .filter(|remark| remark.severity != Severity::Note)
    }
}

/// For a graph that has one compiler.
pub fn compare(
    graph: &Graph,
    compiler: &fortmod_probe::Compiler,
    units: &[UnitId],
) -> Result<Comparison> {
    compare_variants(graph, &vec![compiler; graph.units.len()].into(), units)
}
