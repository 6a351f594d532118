//! A command gives the same files with the launcher as without it.

use crate::space::*;

const TWO_MODULES: &str = "module low\ninteger :: n\nend\nmodule high\nuse low\nend\n";

/// Runs `command` in a copy of the root, plainly and through the launcher, at the same path.
fn is_invisible(space: &Space, command: &str) {
    space.sh(&format!(
        "rm -rf ../run ../plain && cp -r . ../run && (cd ../run && {command}) && mv ../run ../plain && \
         cp -r . ../run && (cd ../run && fortmod compile -- {command}) && diff -r ../plain ../run"
    )).ok();
}

#[test]
fn every_file_has_the_plain_compilers_bytes_and_there_are_no_others() {
    let options =
        "module o\nuse iso_fortran_env\ncharacter(*), parameter :: s = compiler_options()\nend\n";
    let space = Space::with(&[("a.f90", TWO_MODULES), ("o.f90", options), ("mod/keep", "")]);
    for command in [
        "gfortran -Jmod -c a.f90",
        "gfortran -g -O2 -Jmod -c a.f90",
        "gfortran -cpp -MMD -MP -MF a.d -Jmod -c a.f90 -o mod/a.o",
        "gfortran -frecord-gcc-switches -c a.f90",
        "gfortran -Jmod -c o.f90",
        "flang-22 -g -Jmod -c a.f90",
        "$(which flang-22) -Jmod -c o.f90",
    ] {
        is_invisible(&space, command);
    }
}

#[test]
fn a_header_in_the_module_folder_shadows_no_other() {
    let space = Space::with(&[
        ("a.F90", "#include <sub/v.h>\nprint *, V\nend\n"),
        ("system/sub/v.h", "#define V 1\n"),
        ("mod/sub/v.h", "#define V 2\n"),
    ]);
    is_invisible(&space, "gfortran -Jmod -isystem system -c a.F90");
}

#[test]
fn a_compile_in_the_real_module_folder_leaves_it_as_a_private_one_would() {
    let separate = "interface\nmodule subroutine s\nend subroutine\nend interface\n";
    let space = Space::with(&[("a.f90", &TWO_MODULES.replace("integer :: n\n", separate))]);
    let compile = || space.fortmod("compile -- gfortran -g -c a.f90");
    compile().ok();
    let dates = || space.output("stat -c '%n %y' *mod");
    let before = dates();
    space.edit("a.f90", "use low", "use low\nnonsense");
    compile().exits(1);
    space.edit("a.f90", "nonsense", "");
    compile().ok();
    assert_eq!(dates(), before);
    space.edit("a.f90", separate, "");
    compile().ok();
    assert_eq!(space.modules("."), set(["low.mod", "high.mod"]));
}

#[test]
fn it_needs_no_home_and_no_temporary_folder() {
    let space = Space::with(&[("a.f90", TWO_MODULES)]);
    space
        .sh("XDG_CACHE_HOME=$PWD/a.f90/cache TMPDIR=$PWD/gone fortmod compile -- gfortran -c a.f90")
        .ok();
    assert_eq!(space.output("ls -A | xargs"), "a.f90 a.o high.mod low.mod");
}

#[test]
fn an_object_has_the_date_of_its_new_modules() {
    let space = Space::with(&[("a.f90", TWO_MODULES)]);
    space.script("slow", "gfortran \"$@\" && sleep 0.05");
    space.fortmod("compile -- ./slow -Jmod -c a.f90").ok();
    assert_eq!(space.modified("a.o"), space.modified("mod/high.mod"));
}
