//! Modules that the project does not serve: those that are missing, and those from another compiler.

use super::definition;
use crate::{
    Diagnostic, Layout, ModuleName,
    modules::{
        foreign::foreign_module,
        graph::{Edge, Graph, Origin, Unit, UnitId},
    },
};
use std::collections::HashSet;

/// The modules and include files of common libraries, and how a compile gets to see them.
const PACKAGES: &[(&[&str], &str)] = &[
    (
        &["mpi", "mpi_f08", "mpi_ext", "mpi_f08_ext", "mpif.h"],
        "it comes with MPI: compile with MPI's wrapper, as in `--compiler mpif90`. \
         Load an MPI module first, or install Open MPI or MPICH",
    ),
    (
        &["hdf5", "h5lt", "h5ds", "h5tb", "h5im"],
        "it comes with HDF5's Fortran library: compile with its wrapper, as in `--compiler h5fc` \
         (h5pfc with MPI), or pass the flags that `pkg-config --cflags hdf5` prints",
    ),
    (
        &[
            "netcdf",
            "netcdf_f03",
            "netcdf4_f03",
            "typesizes",
            "netcdf.inc",
        ],
        "it comes with the package netcdf-fortran: pass the flags that `nf-config --fflags` prints, \
         and link with those of `nf-config --flibs`",
    ),
    (
        &["pnetcdf", "pnetcdf.inc"],
        "it comes with PnetCDF: pass -I and the folder that `pnetcdf-config --includedir` prints",
    ),
    (
        &[
            "petsc",
            "petscsys",
            "petscvec",
            "petscmat",
            "petscksp",
            "petscsnes",
            "petscts",
        ],
        "it comes with PETSc: pass the flags that `pkg-config --cflags PETSc` prints",
    ),
    (
        &["omp_lib", "omp_lib_kinds", "omp_lib.h"],
        "it comes with the compiler's OpenMP runtime: install that (libomp for flang), and turn OpenMP on",
    ),
];

pub(super) fn package_hint(name: &str) -> Option<&'static str> {
    let package = PACKAGES.iter().find(|(names, _)| names.contains(&name));
    package.map(|(_, hint)| *hint)
}

impl Graph {
    /// A fault for each module file from outside the project that the compiler is going to refuse.
    /// `counts` picks the uses to look at.
    pub fn foreign_modules(&self, counts: impl Fn(UnitId, &ModuleName) -> bool) -> Vec<Diagnostic> {
        let mut seen = HashSet::new();
        let mut faults = Vec::new();
        for (user, edges) in self.edges.iter_enumerated() {
            let toolchain = &self.units[user].context.toolchain;
            // A device's variants come from the compile that wrote the host's file.
            for edge in edges.iter().filter(|edge| edge.target() == 0) {
                let required = self.required(user, edge);
                if let Origin::Outside(found) = &edge.origin
                    && counts(user, &required.name)
                    && seen.insert((&found.path, &toolchain.version))
                {
                    faults.extend(foreign_module(
                        toolchain,
                        &required.name,
                        &found.path,
                        &required.at,
                    ));
                }
            }
        }
        faults
    }

    /// The fault for an edge whose origin is `Missing`.
    pub fn missing(&self, user: UnitId, edge: &Edge) -> Diagnostic {
        let (required, unit) = (self.required(user, edge), &self.units[user]);
        let name = &required.name;
        let provider = self.providers(name).first().map(|id| &self.units[*id]);
        let place = match provider {
            Some(_) => format!(
                "among the modules that {} can use",
                self.scopes[unit.scope].name
            ),
            None => "in the project".into(),
        };
        let on_target = self.on_target(user, edge);
        let fault = Diagnostic::fault(format!(
            "module `{name}` was found neither {place} nor on the compiler's search path{on_target}"
        ))
        .at(required.at.clone(), "needed here");
        match provider {
            Some(provider) => fault
                .at(definition(provider, name), "defined here, out of its reach")
                .help(self.why_out_of_reach(unit, provider)),
            None => fault.help(self.where_to_get(name)),
        }
    }

    fn why_out_of_reach(&self, user: &Unit, provider: &Unit) -> String {
        let scope = &self.scopes[provider.scope].name;
        let is_seen =
            provider.scope == user.scope || self.scopes[user.scope].sees.contains(&provider.scope);
        let is_program = || {
            self.units
                .iter()
                .any(|unit| unit.scope == provider.scope && unit.scans[0].main_program.is_some())
        };
        if is_seen && provider.context.layout() == Layout::Shared {
            "the `shared` layout keeps only the host's modules: choose another layout".into()
        } else if is_seen {
            "it is provided only for other targets: guard this `use` in the same way".into()
        } else if is_program() {
            format!("it belongs to {scope}: move it to a file of its own, outside that program")
        } else {
            format!("it belongs to {scope}: add that library to `uses`")
        }
    }

    fn where_to_get(&self, name: &ModuleName) -> String {
        let name = name.as_str();
        if let Some(hint) = package_hint(name) {
            return hint.into();
        }
        let mut near: Vec<_> = (self.modules().map(ModuleName::as_str))
            .filter(|other| other.len().abs_diff(name.len()) <= 4)
            .map(|other| (strsim::damerau_levenshtein(other, name), other))
            .filter(|(distance, _)| *distance <= name.len().div_ceil(3).min(4))
            .collect();
        near.sort();
        let near: Vec<_> = near
            .iter()
            .take(3)
            .map(|(_, other)| format!("`{other}`"))
            .collect();
        let add = "add its source to the project, or the folder of its module file with -I";
        if near.is_empty() {
            return add.into();
        }
        format!("did you mean {}? If not, {add}", near.join(" or "))
    }
}
