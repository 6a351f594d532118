//! Moves a compile's outputs into place, and removes the module files that it no longer writes.

use crate::{
    Phase, intel,
    plan::Plan,
    record::{Published, Record},
    tie,
    workspace::{Modules, Workspace},
};
use fortmod_scanner::{
    Diagnostic, Digest, Layout, Location, Result,
    files::{self, Stamp, rename, touch},
    modules::{bundle::Bundle, modfile::covers_its_needs},
    paths,
};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

/// Returns the files that now belong to this compile.
pub fn modules(
    plan: &Plan,
    workspace: &Workspace,
    modules: &Modules,
    previous: Option<Record>,
) -> Result<Vec<Published>> {
    let artifacts = arrange(plan, modules)?;
    if plan.request.phase == Phase::Object {
        return verify(plan, &artifacts).map(|()| Vec::new());
    }
    replace(plan, workspace, artifacts, previous.unwrap_or_default())
}

/// Links each file where the graph expects this compile's own version of it.
pub fn keep(plan: &Plan, published: &[Published]) -> Result<()> {
    for file in published {
        let Some(kept) = plan.request.kept_file(&plan.module_folder, &file.path) else {
            continue;
        };
        if Stamp::of(&kept).is_none_or(|stamp| stamp.inode != file.inode) {
            files::link_or_copy(&file.path, &kept)?;
        }
    }
    Ok(())
}

/// Comes after the modules: Make takes a new object as a sign that all is done.
pub fn object(plan: &Plan, workspace: &Workspace) -> Result<()> {
    let (Some(private), Some(object)) = (&workspace.object, &plan.object) else {
        return Ok(());
    };
    let beside = private
        .parent()
        .and_then(|folder| fs::read_dir(folder).ok());
    for entry in beside
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path() != *private)
    {
        rename(&entry.path(), &object.with_file_name(entry.file_name()))?;
    }
    crate::base_folder::put_place_into(plan, private)?;
    rename(private, object)
}

/// Make would ask again for an object that keeps its date. Ninja skips the link instead.
pub fn kept_object(plan: &Plan) -> Result<()> {
    let has_restat = plan.request.caller == crate::Caller::OwnRules
        || plan
            .request
            .expected
            .as_ref()
            .is_some_and(|it| it.has_restat);
    match &plan.object {
        Some(object) if !has_restat => touch(object),
        _ => Ok(()),
    }
}

/// The contents of each file under the layout, by absolute path.
pub fn arrange(plan: &Plan, modules: &Modules) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let layout = plan.layout();
    let modules = &match layout {
        Layout::Driver => intel::seal::with_seals(plan, modules),
        _ => tie::with_ties(plan, modules),
    };
    let mut artifacts = BTreeMap::new();
    let mut bundles = BTreeMap::new();
    for (planned, written) in plan.targets.iter().zip(modules) {
        let target = &planned.facts.target;
        for (file, contents) in written {
            let Some(path) = layout
                .artifact(file, target)
                .map(|name| plan.module_folder.join(name))
            else {
                continue;
            };
            if layout != Layout::Bundle || target.is_host() {
                artifacts.insert(path, contents.clone());
                continue;
            }
            let host = modules[0]
                .get(file)
                .map(|contents| ("host".to_owned(), contents.clone()));
            let bundle = bundles.entry(path).or_insert_with(|| Bundle {
                file: file.clone(),
                variants: host.into_iter().collect(),
            });
            bundle
                .variants
                .insert(target.name.clone(), contents.clone());
        }
    }
    for (path, bundle) in bundles {
        let bytes = bundle.to_bytes().map_err(Diagnostic::io("write", &path))?;
        artifacts.insert(path, bytes);
    }
    Ok(artifacts)
}

/// Other files were compiled against the early modules, so the full compile must agree with them.
fn verify(plan: &Plan, artifacts: &BTreeMap<PathBuf, Vec<u8>>) -> Result<()> {
    let early = Record::load(plan, Phase::Modules);
    // After a save between the two phases the next build redoes both.
    if early
        .and_then(|record| record.inputs)
        .is_some_and(|inputs| inputs.texts != plan.inputs.texts)
    {
        return Ok(());
    }
    match artifacts.iter().find(|(path, contents)| {
        let kept = plan.request.kept_file(&plan.module_folder, path);
        !intel::interfaces::is_generated(path)
            && !fs::read(kept.as_ref().unwrap_or(path))
                .is_ok_and(|early| plan.toolchain.family.same_module(&early, contents))
    }) {
        None => Ok(()),
        Some((path, _)) => Err(Diagnostic::fault(format!(
            "the full compile does not give the {} that was published first",
            path.display()
        ))
        .at(Location::new(&plan.source, 0), "")
        .help("turn modules first off, and report this")),
    }
}

/// Gives a new object the present date, and returns that for its new modules. Make takes a newer
/// `k.mod` for the Modula-2 source of `k.o`, and an older one for out of date.
fn common_date(plan: &Plan, workspace: &Workspace) -> Option<i64> {
    let object = workspace
        .object
        .as_ref()
        .or(plan.object.as_ref().filter(|_| !plan.can_move_object()))?;
    (plan.request.phase == Phase::Whole).then(|| touch(object).ok())??;
    files::modified(object)
}

fn replace(
    plan: &Plan,
    workspace: &Workspace,
    artifacts: BTreeMap<PathBuf, Vec<u8>>,
    previous: Record,
) -> Result<Vec<Published>> {
    let imports_changed = (previous.inputs).is_none_or(|old| old.modules != plan.inputs.modules);
    let previous = previous.published;
    // A module may be moving between two sources that compile at once.
    let _turn = files::Lock::exclusive(&plan.module_folder);
    let date = (!artifacts.is_empty())
        .then(|| common_date(plan, workspace))
        .flatten();
    let mut published = Vec::new();
    let mut moves = Vec::new();
    // The files whose users have to be compiled again, although their bytes may be the same.
    let mut renewed = Vec::new();
    for (path, contents) in artifacts {
        let format = plan.toolchain.family.conventions().module_format;
        if imports_changed && format.only_names_its_needs() && !covers_its_needs(&contents) {
            renewed.push(path.clone());
        }
        let digest = Digest::of(&contents);
        match previous
            .iter()
            .find(|old| old.path == path && old.digest == digest && old.is_still_ours())
        {
            Some(unchanged) => published.push(unchanged.clone()),
            None => {
                let (temporary, inode) = prepare(workspace, &path, &contents, date)?;
                published.push(Published {
                    path: path.clone(),
                    digest,
                    inode,
                });
                moves.push((temporary, path));
            }
        }
    }
    if published != previous {
        // From here on a killed step leaves a list of all that may be on disk.
        Record {
            published: [&previous[..], &published].concat(),
            ..Record::default()
        }
        .save(plan)?;
    }
    // Meson and hand-written Makefiles know only the host's file, so its date speaks for all.
    if plan.request.caller != crate::Caller::OwnRules {
        renewed.extend(with_changed_variants(plan, &previous, &published));
    }
    for file in renewed {
        let incoming = moves.iter().find(|(_, path)| *path == file);
        let path = incoming.map_or(&file, |(temporary, _)| temporary);
        date.map_or_else(|| touch(path), |date| files::set_modified(path, date))?;
    }
    moves
        .iter()
        .try_for_each(|(temporary, path)| rename(temporary, path))?;
    keep(plan, &published)?;
    for old in previous
        .iter()
        .filter(|old| !published.iter().any(|new| new.path == old.path))
    {
        // Under another spelling of its folder, a new file may have got the old one's inode.
        let is_same =
            |new: &Published| new.inode == old.inode && paths::same_file(&new.path, &old.path);
        if !published.iter().any(is_same) && old.remove()? {
            plan.request
                .kept_file(&plan.module_folder, &old.path)
                .map_or(Ok(()), |kept| files::remove(&kept))?;
            // The `subdir` layout's folder goes with its last file.
            let folder = old
                .path
                .parent()
                .filter(|folder| folder.parent() == Some(&plan.module_folder));
            folder.inspect(|folder| drop(fs::remove_dir(folder)));
        }
    }
    Ok(published)
}

/// The host files of the modules that have a new, a changed or a removed variant.
fn with_changed_variants(plan: &Plan, old: &[Published], new: &[Published]) -> Vec<PathBuf> {
    let host_of = |file: &Published| {
        let name = file.path.strip_prefix(&plan.module_folder).ok()?.to_str()?;
        let host = Layout::of_variant(name).map_or(name.into(), |(_, host)| host);
        Some(plan.module_folder.join(host))
    };
    let removed = old
        .iter()
        .filter(|old| !new.iter().any(|new| new.path == old.path));
    let changed = new.iter().filter(|file| !file.is_intact()).chain(removed);
    let hosts = changed.filter_map(host_of);
    hosts
        .filter(|host| plan.toolchain.has_devices() && new.iter().any(|file| file.path == *host))
        .collect()
}

/// Writes beside `path`. An equal file there passes its date on, so that its users stay built.
fn prepare(
    workspace: &Workspace,
    path: &Path,
    contents: &[u8],
    date: Option<i64>,
) -> Result<(PathBuf, u64)> {
    let name = Digest::of_value(&(path, &workspace.folder));
    let temporary = path.with_file_name(format!(".fortmod-{name}"));
    files::create_folder(path.parent().unwrap_or(path))?;
    fs::write(&temporary, contents).map_err(Diagnostic::io("write", path))?;
    let is_equal = fs::read(path).is_ok_and(|old| old == contents);
    if let Some(date) = if is_equal {
        files::modified(path)
    } else {
        date
    } {
        files::set_modified(&temporary, date)?;
    }
    Ok((
        temporary.clone(),
        Stamp::of(&temporary).map_or(0, |stamp| stamp.inode),
    ))
}
