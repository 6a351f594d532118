//! GNU Make: `fortmod make`, `fortmod wrapper`, and the fragment of `fortmod scan`.

mod audit;
mod changes;
mod clean_bytes;
mod differential;
mod driven;
mod effects;
mod exec;
mod fragment;
mod generated;
mod inputs;
mod recursive;

use crate::space::*;
use std::collections::BTreeSet;

/// Make 4.2.1, Debian's 4.3, and 4.4.
const MAKES: [&str; 3] = ["make-oldest", "make", "make-newest"];
/// Links every source of the folder, in the order of their names.
pub const PROGRAM: &str = "FC = gfortran\nprog: $(patsubst %.f90,%.o,$(sort $(filter-out %.tmp.f90,$(wildcard *.f90))))\n\t$(FC) -o $@ $^\n";

/// The program a.f90 uses b.f90, which uses c.f90. It prints 3.
pub fn chain(makefile: &str) -> Space {
    let c = "module c\n  integer, parameter :: one = 1\ncontains\n  subroutine show\n    print *, 1\n  end subroutine\nend module\n";
    Space::with(&[
        ("a.f90", &printing("b", "two")),
        (
            "b.f90",
            "module b\nuse c\ninteger, parameter :: two = one + 2\nend module\n",
        ),
        ("c.f90", c),
        ("Makefile", makefile),
    ])
}

/// From now on `run` finds this program under the name `make`.
fn use_make(space: &Space, program: &str) {
    space
        .sh(&format!(
            "mkdir -p ../bin && ln -sf \"$(command -v {program})\" ../bin/make && ../bin/make -v"
        ))
        .ok();
}

fn run(space: &Space, arguments: &str) -> Run {
    space.sh(&format!(
        "PATH=$PWD/../bin:$PATH FORTMOD_EXPLAIN=1 fortmod make {arguments}"
    ))
}

/// The sources that went through the compile step, sorted.
fn compiled(run: &Run) -> Vec<String> {
    let lines = run
        .output
        .lines()
        .filter_map(|line| line.strip_prefix("fortmod: ")?.split_once(": "))
        .filter(|(start, _)| !start.ends_with(" file") && !start.ends_with(" files"));
    let mut sources = Vec::from_iter(lines.map(|(source, _)| source.to_owned()));
    sources.sort();
    sources
}

/// The build succeeds at its first attempt, and compiles exactly these sources.
#[track_caller]
fn builds(space: &Space, arguments: &str, sources: &[&str]) -> Run {
    let run = run(space, arguments).ok().lacks("warning").lacks("Error");
    assert_eq!(compiled(&run), sources, "{}", run.output);
    run
}

fn listing(space: &Space) -> String {
    space.output("find . | sort")
}
