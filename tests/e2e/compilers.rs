//! Compiler families, wrappers and `fortmod doctor`.

mod archivers;
mod closure;
mod devices;
mod doctor;
mod doors;
mod foreign;
pub mod intel;
mod vendors;
mod wrappers;

use crate::space::*;

/// A program that prints 100 from module `tuned` where `condition` holds, and else 1.
fn with_guarded_use(condition: &str) -> Space {
    let main = format!(
        "#if {condition}\nuse tuned\n#else\ninteger, parameter :: n = 1\n#endif\nprint '(i0)', n\nend\n"
    );
    Space::with(&[
        ("main.F90", &main),
        ("tuned.f90", &constant("tuned", "n", 100)),
    ])
}

/// Whether a scan of that program finds the `use`.
fn scan_finds_the_use(space: &Space, variables: &str, options: &str) -> bool {
    let scan = space
        .sh(&format!(
            "{variables} fortmod scan main.F90 --format json {options}"
        ))
        .ok()
        .json();
    scan["sources"][0]["targets"]["host"]["requires"]
        .to_string()
        .contains("tuned")
}
