//! Replaces the time in ifx's module files by a checksum of all that their readers will open.
//!
//! A file that passes a module on only names it, and stays the same when that module changes. With
//! the seal it changes, so a build that knows only direct uses is right, whether it compares dates
//! or contents. The host's file and the device's get one seal, so that either speaks for both.

use crate::{plan::Plan, workspace::Modules};
use fortmod_scanner::{
    Digest, ModuleName,
    modules::modfile::intel::{IntelModule, Seal, SealKind},
};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The modules as they are published.
pub fn with_seals(plan: &Plan, modules: &Modules) -> Modules {
    let mut sealed = modules.clone();
    let mut done = HashSet::new();
    // In the source's order, as a module may pass on an earlier one.
    let predicted = (plan.targets.iter()).flat_map(|target| plan.predicted_files(target));
    for file in predicted.filter(|file| done.insert(file.name.clone())) {
        let has_submodules = file.provided.declares_separate_procedure
            || file.provided.name.as_submodule().is_some();
        let variants: Vec<_> = (modules.iter())
            .map(|written| IntelModule::parse(written.get(&file.name)?))
            .collect();
        let digests: Vec<_> = (variants.iter())
            .map(|variant| variant.as_ref().map(IntelModule::digest))
            .collect();
        let mut covered: Vec<_> = digests.iter().flatten().copied().collect();
        for (target, variant) in variants.iter().enumerate() {
            let needs = variant
                .iter()
                .flat_map(|module| module.needs(has_submodules));
            covered.extend(closure(plan, target, &sealed[target], needs.collect()));
        }
        let kind = match digests.first().copied().flatten() {
            None => SealKind::DeviceOnly,
            Some(host) if digests.iter().flatten().all(|own| *own == host) => SealKind::Alike,
            Some(_) => SealKind::Differing,
        };
        let text: String = covered.iter().map(Digest::to_string).collect();
        let seal = Seal::new(kind, text.as_bytes());
        for (written, variant) in sealed.iter_mut().zip(variants) {
            written.extend(variant.map(|module| (file.name.clone(), module.sealed(seal))));
        }
    }
    sealed
}

/// The digests of the files that a target opens for these modules. A sealed file speaks for its needs.
fn closure(
    plan: &Plan,
    target: usize,
    own: &BTreeMap<String, Vec<u8>>,
    mut pending: Vec<ModuleName>,
) -> Vec<Digest> {
    let imports = plan.targets[target].imports.all.iter();
    let files = imports
        .map(|import| (&import.file, &import.contents))
        .chain(own);
    let files: HashMap<_, _> = files.collect();
    let (mut seen, mut digests) = (HashSet::new(), Vec::new());
    while let Some(name) = pending.pop() {
        let file = plan.toolchain.naming().module_file(&name);
        let Some(contents) = files.get(&file).filter(|_| seen.insert(name)) else {
            continue;
        };
        // With the time, which is all that shows of a change to the variant of an unsealed file.
        digests.push(Digest::of(contents));
        if let Some(unsealed) = IntelModule::parse(contents).filter(|file| file.seal().is_none()) {
            pending.extend(unsealed.needs(true));
        }
    }
    digests
}
