//! Module files from another compiler, and modules of libraries that are not there.

use super::*;

/// The compiler itself decides which files are foreign.
#[test]
fn a_module_file_is_reported_exactly_where_the_compiler_refuses_it() {
    let space = Space::with(&[
        ("main.f90", &printing("mesh", "sides")),
        (
            "../mesh.f90",
            "module mesh\nuse iso_c_binding, only: c_int\ninteger(c_int), parameter :: sides = 3\nend module\n",
        ),
    ]);
    let writers = [
        ("gfortran-oldest", "gfortran 5 to 7"),
        ("gfortran", "gfortran 8 to 14"),
        ("gfortran-newest", "gfortran 15 or later"),
        ("flang-new-19", "LLVM flang"),
        ("flang-22", "LLVM flang"),
        ("lfortran", "LFortran 0."),
    ];
    for (writer, name) in writers {
        space
            .sh(&format!(
                "cd .. && mkdir {writer} && {writer} -J {writer} -c mesh.f90"
            ))
            .ok();
        for (reader, _) in writers {
            let is_refused = space
                .sh(&format!("{reader} -I../{writer} -c main.f90 -o ../main.o"))
                .status
                != 0;
            let check = space.fortmod(&format!("check --compiler {reader} -- -I../{writer}"));
            if is_refused {
                check
                    .exits(1)
                    .says(&format!("{writer}/mesh.mod"))
                    .says(name)
                    .says("rebuild that library");
            } else {
                check.ok();
            }
        }
    }
}

#[test]
fn every_command_names_the_file_and_its_writer() {
    let space = Space::with(&[
        ("main.f90", &printing("mesh", "n")),
        ("../mesh.f90", &constant("mesh", "n", 3)),
    ]);
    space
        .sh("cd .. && mkdir vendor && flang-22 -Jvendor -c mesh.f90")
        .ok();
    for command in [
        "build --compiler gfortran -- -I../vendor",
        "explain mesh --compiler gfortran -- -I../vendor",
        "explain main.f90 --compiler gfortran -- -I../vendor",
        "compile -- gfortran -I../vendor -c main.f90",
    ] {
        space
            .fortmod(command)
            .exits(1)
            .says("vendor/mesh.mod, which was written by LLVM flang");
    }
    space.write("../vendor/mesh.mod", "something else");
    space
        .fortmod("check --compiler gfortran -- -I../vendor")
        .exits(1)
        .says("does not know, or is damaged");
}

#[test]
fn a_missing_module_of_a_common_library_gets_a_hint() {
    let space = Space::with(&[
        ("main.f90", "use mpi\nuse hdf5\nuse netcdf\nend\n"),
        ("old.f90", "subroutine old\ninclude 'mpif.h'\nend\n"),
    ]);
    for command in ["build", "check"] {
        let run = space
            .fortmod(&format!("{command} --compiler gfortran"))
            .exits(1);
        assert_eq!(
            run.says("--compiler h5fc")
                .says("nf-config")
                .output
                .matches("--compiler mpif90")
                .count(),
            2
        );
    }
    space
        .fortmod("explain mpi --compiler gfortran")
        .exits(1)
        .says("--compiler mpif90");
}
