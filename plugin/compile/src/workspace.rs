//! The private folder in which a compile's outputs wait to be published.

use crate::{JobOutput, plan::Plan};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Result,
    files::{self, Stamp},
    paths,
    toolchain::family::Variants,
};
use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

/// Without locks, age is the only sign that a folder's compile was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// Module files by the compiler's names for them, for each target.
pub type Modules = Vec<BTreeMap<String, Vec<u8>>>;

/// The object, if one was asked for, waits at `Workspace::object`.
#[derive(Default)]
pub struct Products {
    pub modules: Modules,
    pub output: JobOutput,
}

/// Lies beside the object under a fixed name, so that the next run clears what a killed one left.
pub struct Workspace {
    pub folder: PathBuf,
    /// None where the compiler writes the object in place.
    pub object: Option<PathBuf>,
    /// The folder around this one, which other compiles of the object may be using.
    shared: Option<PathBuf>,
    /// Holds the subfolders where `folder`'s path does not suit the driver: see `awkward_bytes`.
    elsewhere: Option<tempfile::TempDir>,
    _lock: Option<fs::File>,
}

impl Workspace {
    pub fn create(plan: &Plan) -> Result<Self> {
        let (folder, shared, lock) = match &plan.object {
            None => (files::scratch_folder()?.keep(), None, None),
            Some(object) => {
                let fixed = paths::with_ending(&plan.request.phase.record_path(object), "-work");
                match take_turn(&fixed)? {
                    Some(lock) => (fixed, None, Some(lock)),
                    None => (unique_folder_in(&fixed)?, Some(fixed), None),
                }
            }
        };
        let name = plan.object.as_deref().and_then(Path::file_name);
        let mut bytes = folder.as_os_str().as_encoded_bytes().iter();
        let is_awkward = bytes.any(|byte| awkward_bytes(plan).contains(byte));
        let workspace = Self {
            elsewhere: is_awkward.then(files::scratch_folder).transpose()?,
            object: (name.filter(|_| plan.can_move_object())).map(|n| folder.join("out").join(n)),
            folder,
            shared,
            _lock: lock,
        };
        empty_folder(workspace.folder.join("out"))?;
        Ok(workspace)
    }

    /// Creates an empty folder inside the workspace.
    pub fn subfolder(&self, name: &str) -> Result<PathBuf> {
        let parent = self
            .elsewhere
            .as_ref()
            .map_or(&*self.folder, |other| other.path());
        empty_folder(parent.join(name))
    }

    /// The plan's arguments, with the object sent here.
    pub fn args(&self, plan: &Plan) -> Result<CompilerArgs> {
        let mut args = plan.args.clone();
        // Colour is asked for always and removed later, so that cached warnings suit any terminal.
        if !plan.user_chose_colour() && !plan.calls_compiler_options {
            args = args.followed_by(args.family.conventions().colour_flag.as_slice())?;
        }
        if let Some(object) = &self.object {
            args.arguments.retain(|argument| argument.option != "-o");
            args = args.followed_by(&["-o".as_ref(), object.as_os_str()])?;
        }
        Ok(args)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.folder));
        drop(self.shared.as_ref().map(fs::remove_dir));
    }
}

fn awkward_bytes(plan: &Plan) -> &'static [u8] {
    match plan.toolchain.family.conventions().variants {
        // LLVM replaces each `%` in the path of a temporary file, and splits its tools' arguments at `,`.
        Variants::Staged => b"%,",
        // ifx splits and unquotes the flags for devices.
        Variants::WrittenByDriver => b" \t\n\"'\\",
        Variants::None => b"",
    }
}

fn empty_folder(folder: PathBuf) -> Result<PathBuf> {
    if fs::create_dir(&folder).is_err() {
        drop(fs::remove_dir_all(&folder));
        files::create_folder(&folder)?;
    }
    Ok(folder)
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

fn unique_folder_in(shared: &Path) -> Result<PathBuf> {
    for entry in fs::read_dir(shared).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if age().is_some_and(|age| age > ABANDONED_AFTER) {
            drop(fs::remove_dir_all(entry.path()));
        }
    }
    loop {
        match tempfile::tempdir_in(shared) {
            // Another compile has just ended, and removed the empty folder.
            Err(cause) if cause.kind() == ErrorKind::NotFound => files::create_folder(shared)?,
            made => return Ok(made.map_err(Diagnostic::io("write in", shared))?.keep()),
        }
    }
}

/// The files in a folder, without the links to the files that a compile was to read.
pub fn read_folder(folder: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let entries = fs::read_dir(folder).map_err(Diagnostic::io("list", folder))?;
    let read =
        |entry: fs::DirEntry| Ok((paths::text(entry.file_name()), files::read(&entry.path())?));
    let is_link = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
    entries
        .flatten()
        .filter(|entry| !is_link(entry))
        .map(read)
        .collect()
}
