//! The compile of each Fortran source, as a request to the compile step.

use super::{object_path, with_short_paths};
use crate::project::Project;
use fortmod_compile::{Caller, Request};
use fortmod_probe::Invocation;
use fortmod_scanner::{
    CompilerArgs, IndexVec, Result,
    modules::graph::{ScopeId, Unit, UnitId},
};
use std::{
    collections::{HashMap, hash_map::Entry},
    path::PathBuf,
    sync::Arc,
};

pub struct FortranStep {
    pub unit: UnitId,
    pub object: PathBuf,
    /// Lacks only `-c SOURCE -o OBJECT`, so that sources with the same flags share it.
    pub common: Arc<Request>,
}

impl FortranStep {
    /// The arguments that complete `common`.
    pub fn files(&self, project: &Project) -> [String; 4] {
        let name = |path| project.settings.name_of(path);
        let source = &project.graph.units[self.unit].source;
        ["-c".into(), name(source), "-o".into(), name(&self.object)]
    }

    /// `common`, completed by `files`.
    pub fn request(&self, files: &[String]) -> Result<Request> {
        let mut request = Request::clone(&self.common);
        request.invocation.args = request.invocation.args.followed_by(files)?;
        Ok(request)
    }
}

pub fn steps(project: &Project) -> Result<IndexVec<UnitId, FortranStep>> {
    let mut requests = HashMap::new();
    let mut steps = IndexVec::new();
    for (id, unit) in project.graph.units.iter_enumerated() {
        let kind = project.family.conventions().dialect.file_kind(&unit.source);
        let is_cuda = kind.is_some_and(|kind| kind.cuda);
        let common = match requests.entry((unit.scope, Arc::as_ptr(&unit.context), is_cuda)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Arc::new(common_request(project, unit, is_cuda)?)),
        };
        steps.push(FortranStep {
            unit: id,
            object: object_path(project, &project.products[unit.scope], &unit.source),
            common: Arc::clone(common),
        });
    }
    Ok(steps)
}

fn common_request(project: &Project, unit: &Unit, is_cuda: bool) -> Result<Request> {
    let (settings, scopes) = (&project.settings, &project.graph.scopes);
    let conventions = project.family.conventions();
    let folder = |scope: &ScopeId| settings.name_of(&scopes[*scope].module_folder);
    // The build's own folders come first, so that no installed copy of a module is ever preferred.
    let visible = [&unit.scope].into_iter().chain(&scopes[unit.scope].sees);
    let mut flags: Vec<_> = visible
        .map(|scope| format!("-I{}", folder(scope)))
        .collect();
    let given = unit.context.args.arguments.iter();
    flags.extend(with_short_paths(
        project,
        given.filter(|argument| !argument.is_for_linker()),
    )?);
    // They name a language, and so would overrule the user's own `-x cuda`.
    let mut given = unit.context.args.arguments.iter();
    if is_cuda && !given.any(|argument| argument.language().is_some()) {
        flags.extend(
            conventions
                .cuda_source_flags
                .iter()
                .map(ToString::to_string),
        );
    }
    flags.extend(
        conventions
            .module_writing_flags
            .iter()
            .map(ToString::to_string),
    );
    flags.extend([
        conventions.module_folder_flags[0].into(),
        folder(&unit.scope),
    ]);
    let invocation = Invocation {
        compiler: project.compiler.clone(),
        args: CompilerArgs::parse(project.family, &flags, &settings.build)?,
    };
    Ok(Request {
        shortcuts: settings.shortcuts.clone(),
        ..Request::new(invocation, unit.context.options.clone(), Caller::OwnRules)
    })
}
