//! The objects of each product, and which of a library's a link has to name itself.

use crate::{
    project::{ProductKind, Project},
    steps::{CStep, FortranStep},
};
use fortmod_scanner::{IndexVec, modules::graph::ScopeId, source::SourceScan};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

#[derive(Clone)]
struct Member<'a> {
    source: &'a Path,
    object: &'a Path,
    /// The host's. None for C and C++.
    scan: Option<&'a SourceScan>,
}

impl<'a> Member<'a> {
    fn procedures(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let lists = self
            .scan
            .into_iter()
            .flat_map(|scan| [&scan.external_procedures, &scan.binding_labels]);
        lists.flatten().map(|(name, _)| name.as_str())
    }

    fn has_block_data(&self) -> bool {
        self.scan.is_some_and(|scan| scan.has_block_data)
    }

    fn has_main(&self) -> bool {
        self.scan.is_some_and(|scan| scan.main_program.is_some())
    }

    fn has_module(&self) -> bool {
        let mut provided = self.scan.into_iter().flat_map(|scan| &scan.provides);
        provided.any(|provided| provided.name.as_submodule().is_none())
    }
}

pub struct Members<'a> {
    project: &'a Project,
    of: IndexVec<ScopeId, Vec<Member<'a>>>,
}

impl<'a> Members<'a> {
    pub fn new(project: &'a Project, fortran: &'a [FortranStep], c: &'a [CStep]) -> Self {
        let mut of = IndexVec::<ScopeId, _>::from_vec(vec![Vec::new(); project.products.len()]);
        for (unit, step) in project.graph.units.iter().zip(fortran) {
            of[unit.scope].push(Member {
                source: &unit.source,
                object: &step.object,
                scan: Some(&unit.scans[0]),
            });
        }
        for step in c {
            of[step.product].push(Member {
                source: &step.source,
                object: &step.object,
                scan: None,
            });
        }
        Self { project, of }
    }

    pub fn has_any(&self, id: ScopeId) -> bool {
        !self.of[id].is_empty()
    }

    pub fn has_block_data(&self, id: ScopeId) -> bool {
        self.of[id].iter().any(Member::has_block_data)
    }

    /// Whether other code can call into it without using one of its modules.
    pub fn has_procedures(&self, id: ScopeId) -> bool {
        self.of[id]
            .iter()
            .any(|member| member.scan.is_none() || member.procedures().next().is_some())
    }

    pub fn has_fortran_main(&self, id: ScopeId) -> bool {
        let mut linked = self.project.products[id].uses.iter().chain([&id]);
        linked.any(|id| self.of[*id].iter().any(Member::has_main))
    }

    pub fn own(&self, id: ScopeId) -> Vec<PathBuf> {
        self.of[id]
            .iter()
            .map(|member| member.object.into())
            .collect()
    }

    /// The product's own objects, and those that the linker would not take from their archives.
    pub fn linked_directly(&self, id: ScopeId) -> Vec<PathBuf> {
        let products = &self.project.products;
        let (product, uses) = (&products[id], &products[id].uses);
        let shared = || {
            uses.iter()
                .map(|used| &products[*used])
                .filter(|used| used.kind == ProductKind::Shared)
        };
        let in_shared: HashSet<_> = shared().flat_map(|library| &library.uses).collect();
        let uses_shared = shared().next().is_some();
        let folder = product.main_source.as_deref().and_then(Path::parent);

        let mut objects = self.own(id);
        let mut defined: HashSet<_> = self.of[id].iter().flat_map(Member::procedures).collect();
        for used in uses.iter().filter(|used| {
            products[**used].kind == ProductKind::Static && !in_shared.contains(used)
        }) {
            for member in &self.of[*used] {
                let is_wanted = if products[*used].is_support() {
                    // fpm links all but modules from the program's folder, so that two programs
                    // can each have their own version of a submodule.
                    !member.has_module()
                        && folder.is_some_and(|folder| member.source.starts_with(folder))
                } else {
                    // No symbol refers to block data. A shared library's calls are seen too late.
                    member.has_block_data()
                        || self.project.called_from_outside.contains(member.source)
                        || (uses_shared
                            && product.is_program()
                            && member.procedures().next().is_some())
                };
                if is_wanted
                    && !member.has_main()
                    && !member.procedures().any(|name| defined.contains(name))
                {
                    defined.extend(member.procedures());
                    objects.push(member.object.into());
                }
            }
        }
        objects
    }
}
