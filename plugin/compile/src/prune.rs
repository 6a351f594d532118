//! Skips code generation when the modules that changed cannot affect this source.

use crate::{
    Outcome, Phase,
    plan::{Front, Plan},
    record::Record,
    run::{Modules, Products, Workspace, run},
};
use fortmod_scanner::Digest;
use fortmod_scanner::{
    Family, Layout, Result,
    modules::{
        lookup,
        modfile::{
            flang::FlangModule,
            relevance::{Relevance, is_private_by_default, relevance},
        },
    },
    source::outline::Mentions,
};
use serde::{Deserialize, Serialize};

/// What a record needs so that the next compile can be pruned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basis {
    /// The rules may differ between versions of fortmod.
    version: String,
    /// For each front in turn, each module that the source names.
    imports: Vec<Import>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Import {
    digest: Digest,
    relevance: Relevance,
    only_by_name: bool,
}

impl Basis {
    pub fn is_of_this_version(&self) -> bool {
        self.version == env!("CARGO_PKG_VERSION")
    }

    /// None where pruning is off, or the scan may have missed something.
    pub fn new(plan: &Plan, previous: Option<&Record>) -> Result<Option<Self>> {
        if !plan.request.shortcuts.prune || plan.object.is_none() || !plan.knows_every_input() {
            return Ok(None);
        }
        let mut known = comparable(plan, previous)
            .into_iter()
            .flat_map(|(_, basis)| &basis.imports);
        let mut imports = Vec::new();
        for (target, front) in plan.fronts.iter().enumerate() {
            let mut mentions = None;
            for (required, index) in front.scan.requires.iter().zip(&front.imports.direct) {
                let Some(index) = *index else { continue };
                // flang also reads what a module needs, and a submodule's further ancestors.
                let read = if plan.toolchain.family == Family::Flang {
                    &front.imports.all[..]
                } else {
                    &front.imports.all[index..=index]
                };
                let digest = Digest::of_value(
                    &read
                        .iter()
                        .map(|import| Digest::of(&import.contents))
                        .collect::<Vec<_>>(),
                );
                let relevance = match known.next().filter(|old| old.digest == digest) {
                    Some(old) => Some(old.relevance.clone()),
                    // A submodule sees private entities, and implements procedures without naming their arguments.
                    None if required.as_parent => None,
                    None => {
                        if mentions.is_none() {
                            mentions = Some(Mentions::new(
                                &plan.scanner.statements(&plan.source, target)?,
                            ));
                        }
                        mentions.as_ref().and_then(|mentions| {
                            relevance(plan.toolchain.family, &front.imports, index, mentions)
                        })
                    }
                };
                let relevance = relevance.unwrap_or(Relevance {
                    to_object: digest.to_string(),
                    to_modules: digest.to_string(),
                });
                imports.push(Import {
                    digest,
                    relevance,
                    only_by_name: required.only_by_name,
                });
            }
        }
        Ok(Some(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            imports,
        }))
    }
}

/// The last record, if nothing but the contents of imported modules has changed since.
pub fn comparable<'a>(plan: &Plan, record: Option<&'a Record>) -> Option<(&'a Record, &'a Basis)> {
    let (old, basis) = (record?.inputs.as_ref()?, record?.pruning.as_ref()?);
    let new = &plan.inputs;
    let is_same = basis.is_of_this_version()
        && (&old.compiler, &old.command, &old.texts) == (&new.compiler, &new.command, &new.texts)
        && old
            .modules
            .iter()
            .filter(|m| m.intrinsic)
            .eq(new.modules.iter().filter(|m| m.intrinsic));
    is_same.then_some((record?, basis))
}

/// The modules for a compile whose object can stay. None where it cannot.
pub fn attempt(
    plan: &Plan,
    workspace: &Workspace,
    previous: Option<&Record>,
    new: &Basis,
) -> Result<Option<Products>> {
    let Some((record, old)) =
        comparable(plan, previous).filter(|(_, old)| old.imports.len() == new.imports.len())
    else {
        return Ok(None);
    };
    let mut changed = old
        .imports
        .iter()
        .zip(&new.imports)
        .filter(|(old, new)| old.digest != new.digest);
    let phase = plan.request.phase;
    if changed
        .clone()
        .any(|(old, new)| old.relevance.to_object != new.relevance.to_object)
        || (phase != Phase::Modules
            && (record.object.is_none() || record.object != plan.object_digest()))
    {
        return Ok(None);
    }
    let quietly = |modules| {
        Some(Products {
            modules,
            said: Outcome::default(),
        })
    };
    if phase == Phase::Object {
        return Ok(quietly(Vec::new()));
    }
    let declares_the_same = changed
        .all(|(old, new)| new.only_by_name && old.relevance.to_modules == new.relevance.to_modules);
    if declares_the_same && let Some(modules) = refreshed_modules(plan, record) {
        return Ok(quietly(modules));
    }
    // The front end also finds the clashes that a new name can cause. A full compile reports them.
    let Products { modules, said } = run(plan, workspace, Phase::Modules)?;
    Ok(quietly(modules).filter(|_| said.status == 0))
}

/// Last time's modules, with flang's checksums of what they need brought up to date.
fn refreshed_modules(plan: &Plan, record: &Record) -> Option<Modules> {
    let is_unchanged = record.inputs.as_ref() == Some(&plan.inputs);
    let loses_variants =
        plan.request.options.layout == Layout::Shared && plan.toolchain.has_devices();
    if !record.published.iter().all(|file| file.is_intact()) || loses_variants {
        return None;
    }
    let naming = plan.toolchain.naming();
    let of_front = |front: &Front| {
        let target = &front.facts.target;
        let mut written = std::collections::BTreeMap::new();
        let names = front
            .scan
            .provides
            .iter()
            .flat_map(|p| [naming.module_file(&p.name), naming.parent_file(&p.name)]);
        for file in names {
            let found = lookup::find_in(&plan.module_folder, &file, target).ok()?;
            let Some(found) =
                found.filter(|found| record.published.iter().any(|own| own.path == found.path))
            else {
                continue;
            };
            let contents = found.read(target).ok()?;
            let contents = match plan.toolchain.family {
                Family::Flang => with_current_checksums(&contents, front)?,
                _ => Some(contents)
                    .filter(|contents| is_unchanged || has_stable_order(&file, contents))?,
            };
            written.insert(file, contents);
        }
        plan.predicted_files(front)
            .iter()
            .all(|(file, _)| written.contains_key(file))
            .then_some(written)
    };
    plan.fronts.iter().map(of_front).collect()
}

/// gfortran writes the symbols that came along unnamed in an order that follows their numbers in
/// the imported file. A module that is private by default writes them where they are referred to.
fn has_stable_order(file: &str, contents: &[u8]) -> bool {
    file.strip_suffix(".mod")
        .and_then(|module| is_private_by_default(contents, module))
        == Some(true)
}

/// None for a module that needs one of its own file, or one whose name is not unique.
fn with_current_checksums(contents: &[u8], front: &Front) -> Option<Vec<u8>> {
    let mut module = FlangModule::parse(contents)?;
    for need in module.needs.iter_mut().filter(|need| !need.intrinsic) {
        let named: Vec<_> = front
            .imports
            .all
            .iter()
            .filter(|import| import.name == need.name)
            .collect();
        let is_own = front
            .scan
            .provides
            .iter()
            .any(|provided| provided.name == need.name);
        let [import] = named[..] else { return None };
        need.checksum = import.flang.as_ref().filter(|_| !is_own)?.checksum;
    }
    Some(module.seal())
}
