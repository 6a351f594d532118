//! The module files that one run of the front end writes. Every consumer takes them from here.

use crate::{
    source::{Provided, SourceScan},
    toolchain::naming::Naming,
};

#[derive(Clone, Debug)]
pub struct PredictedFile<'a> {
    pub provided: &'a Provided,
    /// The compiler's name for the file. `Layout::artifact` says where a target's variant goes.
    pub name: String,
    /// False for a `.smod` that gfortran writes only if the module imports a separate module
    /// procedure. The source alone cannot tell; `Artifacts` decides it from the whole graph.
    pub is_certain: bool,
}

pub fn predict(naming: Naming, scan: &SourceScan) -> Vec<PredictedFile<'_>> {
    let mut files = Vec::new();
    for provided in &scan.provides {
        let own = naming.module_file(&provided.name);
        let for_submodules = naming.parent_file(&provided.name);
        let is_second_file = for_submodules != own;
        files.push(PredictedFile {
            provided,
            name: own,
            is_certain: true,
        });
        if is_second_file {
            files.push(PredictedFile {
                provided,
                name: for_submodules,
                is_certain: provided.declares_separate_procedure,
            });
        }
    }
    files
}
