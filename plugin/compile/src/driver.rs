//! Runs a compile on this machine, through the user's own compiler command where that will do.

use crate::{
    Phase, base_folder, in_place, intel,
    listing::Listing,
    plan::Plan,
    staging::StagedJobs,
    workspace::{Products, Workspace, read_folder},
};
use fortmod_scanner::{
    CompilerArgs, Result, paths,
    toolchain::family::{Driver, Variants},
    words,
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// `Phase::Modules` stops after the front end. The other phases generate code.
/// `listing` has the driver's jobs, if it has been asked for them already.
pub fn run(plan: &Plan, workspace: &Workspace, listing: Option<&Listing>) -> Result<Products> {
    let (phase, launcher) = (plan.request.phase, &plan.request.launcher);
    if plan.toolchain.stages_variants() {
        let jobs = match listing {
            Some(listing) => StagedJobs::new(plan, workspace, listing, phase)?,
            None => StagedJobs::new(plan, workspace, &Listing::ask(plan, workspace)?, phase)?,
        };
        return jobs.run(launcher);
    } else if plan.toolchain.family.conventions().variants == Variants::WrittenByDriver {
        return intel::run(plan, workspace);
    }
    let mut args = workspace.args(plan)?;
    let syntax_only = args.family.conventions().syntax_only_flag;
    if let (Phase::Modules, Some(flag)) = (phase, syntax_only) {
        // The depfile is the object's.
        let is_for_object = |option: &str| {
            matches!(
                option,
                "-o" | "-MD" | "-MMD" | "-MF" | "-MT" | "-MQ" | "-MP"
            )
        };
        args.arguments.retain(|a| !is_for_object(&a.option));
        args = args.followed_by(&[flag])?;
        // GCC names coverage notes and the like after the object, or else puts them in the working folder.
        if !plan.can_move_object() && args.family.conventions().driver == Driver::Gcc {
            let unwanted = workspace.subfolder("unwanted")?.join("object.o");
            args = args.followed_by(&[Path::new("-o"), &unwanted])?;
        }
    }
    if must_write_in_place(plan, phase) {
        return in_place::run(
            plan,
            workspace,
            &base_folder::job(plan, &args.words()),
            phase,
        );
    }
    let folder = workspace.subfolder("modules")?;
    let output = base_folder::job(plan, &with_module_folder(plan, args, &folder)).run(launcher)?;
    Ok(Products {
        modules: vec![read_folder(&folder)?],
        output,
    })
}

/// A private module folder is the safer way, as compiles cannot meet in it. It serves unless it
/// would show in an output.
fn must_write_in_place(plan: &Plan, phase: Phase) -> bool {
    let compiling = plan.compiling();
    if !compiling.can_redirect_modules {
        // Users of the early modules are reading them while the object is made.
        return phase != Phase::Object;
    }
    redirection_changes_inputs(plan)
        || plan.calls_compiler_options
        || (phase != Phase::Modules && plan.has_option_starting(compiling.records_module_folder))
}

/// Whether the compiler might read other files, were its modules sent to a private folder.
pub fn redirection_changes_inputs(plan: &Plan) -> bool {
    // gfortran reads a module of the same source back from disk, and would find last time's copy.
    let before_every_flag = [Some(&*plan.args.working_folder), plan.source.parent()];
    let meets_old_module = plan.compiling().rereads_own_modules
        && plan.host().scan.uses_own_modules
        && (before_every_flag.into_iter().flatten())
            .any(|folder| paths::same_file(folder, &plan.module_folder));
    meets_old_module || (needs_include_flag(plan) && may_hold_an_include(plan))
}

/// The real module folder has to stay on the search path.
fn needs_include_flag(plan: &Plan) -> bool {
    plan.names_module_folder() && !plan.args.paths("-I").contains(&plan.module_folder)
}

fn may_hold_an_include(plan: &Plan) -> bool {
    let holds_namesake = |include: &PathBuf| {
        let mut names = include
            .ancestors()
            .filter_map(|above| include.strip_prefix(above).ok());
        names.any(|name| {
            !name.as_os_str().is_empty() && plan.host().search.is_file_in(&plan.module_folder, name)
        })
    };
    let scan = &plan.host().scan;
    !scan.missing_includes.is_empty()
        || scan.includes.iter().any(holds_namesake)
        || (!scan.includes.is_empty() && plan.mentions("../"))
}

/// The flags to put before and after a command whose module folder flag has been removed.
pub fn redirection(plan: &Plan, private: &Path) -> (Option<OsString>, Vec<OsString>) {
    // A wrapper that adds `-g` records this path, which should not depend on the build folder's.
    let private = private
        .strip_prefix(&plan.args.working_folder)
        .unwrap_or(private);
    let first = (plan.host().scan.uses_own_modules).then(|| words::joined("-I", private));
    let flag = plan.args.family.conventions().module_folder_flags[0];
    let mut last = vec![flag.into(), private.into()];
    last.extend(needs_include_flag(plan).then(|| words::joined("-I", &plan.module_folder)));
    (first, last)
}

fn with_module_folder(plan: &Plan, mut args: CompilerArgs, private: &Path) -> Vec<OsString> {
    (args.arguments).retain(|argument| !plan.args.names_module_folder(argument));
    let (first, last) = redirection(plan, private);
    first.into_iter().chain(args.words()).chain(last).collect()
}
