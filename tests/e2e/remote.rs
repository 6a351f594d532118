//! The remote cache and remote execution, against a real buildbox-casd on the loopback interface.

mod cache;
mod deployments;
mod execution;
mod faults;
mod front;
mod mock;
pub mod server;
mod tls;

use crate::space::{Run, Space};
use server::Server;

const RESTORED: &str = "(restored from the";
const WARNING: &str = "warning: the remote server";
const BUILD: &str = "fortmod build --compiler gfortran";
const FILES: usize = 3;

/// A chain of modules. `allocate` and `print` make gfortran write the source's path into the object.
fn project() -> Space {
    Space::with(&[
        (
            "src/a.f90",
            "module a\ninclude 'n.inc'\ncontains\nsubroutine grow(x)\ninteger, allocatable :: x(:)\nallocate(x(n), source=1)\nend\nend\n",
        ),
        ("src/n.inc", "integer, parameter :: n = 7\n"),
        (
            "src/b.f90",
            "module b\nuse a\ninteger, allocatable :: x(:)\nend\n",
        ),
        (
            "src/p.f90",
            "program p\nuse b\ncall grow(x)\nprint '(i0)', sum(x)\nend\n",
        ),
    ])
}

/// Builds `project()` from nothing, and checks that the program is right.
#[track_caller]
fn build_anew(space: &Space, settings: &str) -> Run {
    let run = space
        .sh(&format!(
            "rm -rf build && FORTMOD_EXPLAIN=1 {settings} {BUILD}"
        ))
        .ok();
    assert_eq!(space.output("build/bin/p"), "7");
    run
}

/// The digests of the objects and modules in a folder.
fn outputs(space: &Space, folder: &str) -> String {
    let sums = space.output(&format!(
        "cd {folder} && find . -name '*.o' -o -name '*.mod' | sort | xargs sha256sum"
    ));
    assert!(sums.contains(".o"), "{sums}");
    sums
}

/// One of the figures of `fortmod cache stats`.
fn count(space: &Space, settings: &str, name: &str) -> usize {
    let statistics = space.output(&format!("{settings} fortmod cache stats"));
    let value = statistics
        .lines()
        .find_map(|line| line.strip_prefix(&format!("remote {name}: ")));
    value
        .and_then(|value| value.split(' ').next()?.parse().ok())
        .unwrap_or_else(|| panic!("no {name} in\n{statistics}"))
}

impl Run {
    #[track_caller]
    fn restored(self, files: usize) -> Self {
        assert_eq!(
            self.output.matches(RESTORED).count(),
            files,
            "{}",
            self.output
        );
        self
    }

    #[track_caller]
    fn warned_once(self, text: &str) -> Self {
        assert_eq!(self.output.matches(WARNING).count(), 1, "{}", self.output);
        self.says(text)
    }
}
