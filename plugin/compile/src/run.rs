//! Runs the compiler with its outputs in a private folder.

use crate::{Outcome, Phase, Request, offload, plan::Plan};
use fortmod_probe::process;
use fortmod_scanner::words;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Result,
    files::{self, Stamp},
    paths,
};
use std::ffi::OsString;
use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    os::unix::{fs::MetadataExt, process::ExitStatusExt},
    path::{Path, PathBuf},
};

/// Module files by the compiler's names for them, for each front.
pub type Modules = Vec<BTreeMap<String, Vec<u8>>>;

/// The object, if one was asked for, waits at `Workspace::object`.
pub struct Products {
    pub modules: Modules,
    pub said: Outcome,
}

/// Lies beside the object under a fixed name, so that the next run clears what a killed one left.
pub struct Workspace {
    pub folder: PathBuf,
    /// None where the compiler writes the object in place.
    pub object: Option<PathBuf>,
    _lock: Option<fs::File>,
}

impl Workspace {
    pub fn create(plan: &Plan) -> Result<Self> {
        let folder = match &plan.record_path {
            Some(record) => record.with_extension("fortmod-work"),
            None => files::scratch_folder()?.keep(),
        };
        let lock = take_turn(&folder)?;
        let name = plan
            .object
            .as_deref()
            .and_then(Path::file_name)
            .filter(|_| plan.can_move_object());
        let workspace = Self {
            object: name.map(|name| folder.join("out").join(name)),
            folder,
            _lock: lock,
        };
        workspace.subfolder("out")?;
        Ok(workspace)
    }

    /// Creates an empty folder inside the workspace.
    pub fn subfolder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        drop(fs::remove_dir_all(&folder));
        files::create_folder(&folder).map(|()| folder)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.folder));
    }
}

/// Waits for any other compile of the same object, such as one that outlived its killed build.
/// None where the file system cannot lock.
fn take_turn(folder: &Path) -> Result<Option<fs::File>> {
    loop {
        files::create_folder(folder)?;
        let lock = match fs::File::open(folder).and_then(|file| file.lock().map(|()| file)) {
            Ok(lock) => lock,
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            Err(_) => return Ok(None),
        };
        // The other compile removes the folder when it ends.
        let locked = lock.metadata().map_err(Diagnostic::io("open", folder))?;
        if Stamp::of(folder).is_some_and(|stamp| stamp.inode == locked.ino()) {
            return Ok(Some(lock));
        }
    }
}

/// `Phase::Modules` stops after the front end. The other phases generate code.
pub fn run(plan: &Plan, workspace: &Workspace, phase: Phase) -> Result<Products> {
    files::create_folder(&plan.module_folder)?;
    let conventions = plan.toolchain.family.conventions();
    let mut args = plan.args.clone();
    // Colour is asked for always and removed later, so that cached warnings suit any terminal.
    if !plan.user_chose_colour() {
        args = args.followed_by(&Vec::from_iter(conventions.colour_flag.map(String::from)))?;
    }
    if let Some(object) = &workspace.object {
        args.arguments.retain(|argument| argument.option != "-o");
        args = args.followed_by(&["-o".as_ref(), object.as_os_str()])?;
    }
    if plan.toolchain.has_devices() {
        return offload::run(plan, &args, workspace, phase);
    }
    if phase == Phase::Modules {
        args.arguments
            .retain(|argument| !matches!(argument.option.as_str(), "-o" | "-c"));
        args = args.followed_by(&Vec::from_iter(
            conventions.syntax_only_flag.map(String::from),
        ))?;
    }
    if phase != Phase::Object && must_write_in_place(plan) {
        run_in_place(plan, &args)
    } else {
        run_privately(plan, args, workspace)
    }
}

/// gfortran reads a module of the same file back from disk, and would find last time's copy first
/// where the module folder comes before every `-I`. Of other compilers too little is known.
fn must_write_in_place(plan: &Plan) -> bool {
    let comes_first = [
        Some(plan.request.invocation.args.working_folder.as_path()),
        plan.source.parent(),
    ]
    .into_iter()
    .flatten()
    .any(|folder| paths::same_file(folder, &plan.module_folder));
    let compiling = plan.toolchain.family.conventions().compiling;
    !compiling.can_redirect_modules
        || (compiling.rereads_own_modules && plan.fronts[0].scan.uses_own_modules && comes_first)
}

fn run_privately(plan: &Plan, mut args: CompilerArgs, workspace: &Workspace) -> Result<Products> {
    let folder = workspace.subfolder("modules")?;
    // Debug information records this path, so it must not depend on where the build folder is.
    let private = folder.strip_prefix(&args.working_folder).unwrap_or(&folder);
    args.arguments
        .retain(|argument| !plan.args.names_module_folder(argument));
    let mut words = Vec::from_iter(
        plan.fronts[0]
            .scan
            .uses_own_modules
            .then(|| words::joined("-I", private)),
    );
    words.extend(args.words());
    words.extend([
        args.family.conventions().module_folder_flags[0].into(),
        private.into(),
    ]);
    if plan
        .args
        .arguments
        .iter()
        .any(|argument| plan.args.names_module_folder(argument))
    {
        words.push(words::joined("-I", &plan.module_folder));
    }
    let said = execute(
        plan.request,
        &plan.request.invocation.compiler.with_arguments(&words),
        &args.working_folder,
    )?;
    Ok(Products {
        modules: vec![read_folder(&folder)?],
        said,
    })
}

fn run_in_place(plan: &Plan, args: &CompilerArgs) -> Result<Products> {
    let naming = plan.toolchain.naming();
    let provided = plan.fronts[0].scan.provides.iter();
    let names: Vec<_> = provided
        .flat_map(|p| [naming.module_file(&p.name), naming.parent_file(&p.name)])
        .collect();
    let read = |name: &String| {
        let path = plan.module_folder.join(name);
        Some((
            name.clone(),
            (
                fs::read(&path).ok()?,
                path.metadata().ok()?.modified().ok()?,
            ),
        ))
    };
    let before: BTreeMap<_, _> = names.iter().filter_map(read).collect();
    let said = execute(
        plan.request,
        &plan
            .request
            .invocation
            .compiler
            .with_arguments(&args.words()),
        &args.working_folder,
    )?;
    let mut written = BTreeMap::new();
    for (name, (contents, _)) in names.iter().filter_map(read) {
        // Some compilers rewrite an unchanged module, which would rebuild its users for nothing.
        if let Some((_, date)) = before.get(&name).filter(|(old, _)| *old == contents) {
            drop(
                fs::File::open(plan.module_folder.join(&name))
                    .and_then(|file| file.set_modified(*date)),
            );
        }
        written.insert(name, contents);
    }
    Ok(Products {
        modules: vec![written],
        said,
    })
}

pub fn execute(request: &Request, words: &[OsString], folder: &Path) -> Result<Outcome> {
    let output = process::capture(&mut process::command(
        &[&request.launcher, words].concat(),
        folder,
    ))?;
    let mut outcome = Outcome {
        status: output.status.code().unwrap_or(1),
        stdout: output.stdout,
        stderr: output.stderr,
        footprint: None,
    };
    if let Some(signal) = output.status.signal() {
        outcome.status = 128 + signal;
        outcome.say(format_args!(
            "fortmod: error: {} was ended by signal {signal}",
            words[0].display()
        ));
    }
    Ok(outcome)
}

pub fn read_folder(folder: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let entries = fs::read_dir(folder)
        .map_err(Diagnostic::io("list", folder))?
        .flatten();
    entries
        .map(|entry| {
            Ok((
                entry.file_name().to_string_lossy().into_owned(),
                files::read(&entry.path())?,
            ))
        })
        .collect()
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
