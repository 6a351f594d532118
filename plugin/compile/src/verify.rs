//! FORTMOD_VERIFY: holds what a shortcut gave against a real compile.

use crate::{
    base_folder,
    intel::interfaces,
    plan::Plan,
    workspace::{Modules, Products, Workspace},
};
use fortmod_scanner::{Diagnostic, Location, Result, files, paths};
use std::{fs, path::Path};

/// How often the compiler must repeat its object before a shortcut takes the blame. Under -g, flang
/// may choose between as few as two objects, and one of them most of the time.
const REPEATS: usize = 30;

/// What a shortcut would have published.
pub struct Claim<'a> {
    /// As in "the object that pruning gave".
    pub shortcut: &'a str,
    pub object: Option<Vec<u8>>,
    /// Empty where another phase has published them.
    pub modules: Modules,
    /// The front end's program, if another machine may have made the object.
    pub remote_compiler: Option<&'a Path>,
}

/// Returns the real compile's products, and perhaps a note for the user.
pub fn compare(
    plan: &Plan,
    workspace: &Workspace,
    claim: &Claim,
    compile: impl Fn() -> Result<Products>,
) -> Result<(Products, Option<String>)> {
    let real = compile()?;
    let source = Location::new(&plan.source, 0);
    if real.output.status != 0 {
        let messages = String::from_utf8_lossy(&real.output.stderr);
        return Err(Diagnostic::fault(format!(
            "{} passed a source that the compiler rejects:\n{messages}",
            claim.shortcut
        ))
        .at(source, "")
        .help("build without that shortcut, and report this"));
    }
    for (index, (claimed, written)) in claim.modules.iter().zip(&real.modules).enumerate() {
        if let Some(name) = claimed
            .keys()
            .chain(written.keys())
            .filter(|name| !interfaces::is_generated(name.as_ref()))
            .find(|name| match (claimed.get(*name), written.get(*name)) {
                (Some(first), Some(second)) => !plan.toolchain.family.same_module(first, second),
                _ => true,
            })
        {
            let name_for_target =
                format!("{}-{name}", plan.targets[index].facts.target.short_name());
            let bytes = |files: &'_ std::collections::BTreeMap<String, Vec<u8>>| {
                files.get(name).cloned().unwrap_or_default()
            };
            return Err(difference(
                plan,
                claim,
                name_for_target.as_ref(),
                &bytes(claimed),
                &bytes(written),
            ));
        }
    }
    let (Some(claimed), Some(path)) = (&claim.object, &workspace.object) else {
        return Ok((real, None));
    };
    let read = || files::read(path).map(|object| base_folder::with_place(plan, object));
    let (object, claimed) = (read()?, &base_folder::with_place(plan, claimed.clone()));
    let remote = plan.request.executor.as_ref().zip(claim.remote_compiler);
    if object == *claimed
        || remote
            .is_some_and(|(executor, compiler)| executor.is_same_object(&object, claimed, compiler))
    {
        tracing::debug!("verified what {} gave", claim.shortcut);
        return Ok((real, None));
    }
    for _ in 0..REPEATS {
        let again = compile()?;
        if read()? != object {
            let note = "fortmod: note: only the modules were verified, as the compiler writes another object each time";
            return Ok((again, Some(note.into())));
        }
    }
    Err(difference(
        plan,
        claim,
        path.file_name().unwrap_or_default().as_ref(),
        claimed,
        &object,
    ))
}

/// Keeps both files beside the object.
fn difference(plan: &Plan, claim: &Claim, name: &Path, claimed: &[u8], real: &[u8]) -> Diagnostic {
    let folder = paths::with_ending(
        plan.object.as_deref().unwrap_or(&plan.source),
        ".fortmod-verify",
    );
    let (first, second) = (
        folder.join("shortcut").join(name),
        folder.join("compiled").join(name),
    );
    drop(fs::remove_dir_all(&folder));
    if let Err(error) = files::write_atomically(&first, claimed)
        .and_then(|()| files::write_atomically(&second, real))
    {
        return error;
    }
    Diagnostic::fault(format!(
        "{} gave another {} than the compiler does:\n  {}\n  {}",
        claim.shortcut,
        name.display(),
        first.display(),
        second.display()
    ))
    .at(Location::new(&plan.source, 0), "")
    .help("build without that shortcut, and report this with both files")
}
