//! Wrappers add flags that the command line does not show, and change without notice.

use super::*;

const PRINT_REAL_SIZE: &str = "print '(i0)', storage_size(1.0)\nend\n";

#[test]
fn mpi_and_hdf5_programs_build_with_the_real_wrappers() {
    for (wrapper, module, constant) in [
        ("mpif90.openmpi", "mpi_f08", "MPI_SUCCESS"),
        ("mpif90.mpich", "mpi", "MPI_SUCCESS"),
        ("h5fc", "hdf5", "hid_t - hid_t"),
    ] {
        let relay =
            format!("module relay\nuse {module}\ninteger, parameter :: n = 7 + {constant}\nend\n");
        let space = Space::with(&[("relay.f90", &relay), ("main.f90", &printing("relay", "n"))]);
        space
            .fortmod(&format!("build --modules-first --compiler {wrapper}"))
            .ok();
        assert_eq!(space.output("build/bin/main"), "7");
        space.edit("relay.f90", "7", "8");
        space.ninja().compiled(&["relay.f90", "main.f90"]);
        assert_eq!(space.output("build/bin/main"), "8");
        space.ninja().did_nothing();
    }
}

#[test]
fn the_real_wrappers_settings_reach_the_next_scan() {
    let space = with_guarded_use("defined(TUNED)");
    for (wrapper, setting) in [
        ("mpif90.openmpi", "OMPI_FCFLAGS=-DTUNED"),
        ("mpif90.mpich", "MPICH_FC='gfortran -DTUNED'"),
        ("h5fc", "HDF5_FCFLAGS=-DTUNED"),
        ("flang-22", "FCC_OVERRIDE_OPTIONS=+-DTUNED"),
    ] {
        let options = format!("--compiler {wrapper}");
        let found =
            ["", setting, ""].map(|variables| scan_finds_the_use(&space, variables, &options));
        assert_eq!(found, [false, true, false], "{wrapper}");
    }
}

#[test]
fn what_is_added_only_to_a_real_compile_is_seen() {
    // As Spack's wrapper treats a package's fflags.
    let wrapper = "for word; do [[ $word = -[vVE] || $word = --version ]] && exec $REAL \"$@\"; done\n\
                   exec $REAL \"$@\" $ADDED";
    for (condition, added) in [
        ("defined(TUNED)", "-DTUNED"),
        ("defined(_OPENMP)", "-fopenmp"),
    ] {
        let space = with_guarded_use(condition);
        space.script("../fc", wrapper);
        for real in ["gfortran", "flang-22"] {
            let found = [added, ""].map(|added| {
                scan_finds_the_use(
                    &space,
                    &format!("REAL={real} ADDED={added}"),
                    "--compiler ../fc",
                )
            });
            assert_eq!(found, [true, false], "{real} {added}");
        }
    }
}

#[test]
fn added_flags_keep_their_place_before_or_after_the_users() {
    let space = with_guarded_use("LEVEL == 2");
    space.script("../before", "exec gfortran -DLEVEL=2 -I../site \"$@\"");
    space.script("../after", "exec gfortran \"$@\" -DLEVEL=2 -I../site");
    assert!(!scan_finds_the_use(
        &space,
        "",
        "--compiler ../before -- -DLEVEL=1"
    ));
    assert!(scan_finds_the_use(
        &space,
        "",
        "--compiler ../after -- -DLEVEL=1"
    ));

    space.write("../site/level.h", "#define SITE\n");
    space.write("../own/level.h", "");
    space.edit(
        "main.F90",
        "#if LEVEL == 2",
        "#include <level.h>\n#ifdef SITE",
    );
    assert!(scan_finds_the_use(
        &space,
        "",
        "--compiler ../before -- -I../own"
    ));
    assert!(!scan_finds_the_use(
        &space,
        "",
        "--compiler ../after -- -I../own"
    ));
}

#[test]
fn a_settings_file_changes_the_cache_key_and_even_the_family() {
    let space = Space::with(&[("main.f90", PRINT_REAL_SIZE), ("part.f90", "")]);
    space.write(
        "part.f90",
        "module a\ninterface\nmodule subroutine s\nend\nend interface\nend\nsubmodule (a) b\nend\n",
    );
    space.script("../fc", "exec $(cat \"$0.settings\") \"$@\"");
    for (settings, size, submodule) in [
        ("gfortran", "32", "a@b.smod"),
        ("gfortran -fdefault-real-8", "64", "a@b.smod"),
        ("flang-22", "32", "a-b.mod"),
        ("gfortran", "32", "a@b.smod"),
    ] {
        space.write("../fc.settings", settings);
        let compile = "fortmod compile --cache-dir ../cache -- ../fc -c";
        let run =
            format!("{compile} part.f90 && {compile} main.f90 && ../fc main.o -o main && ./main");
        assert_eq!(space.output(&run), size, "{settings}");
        assert!(space.exists(submodule), "{settings}");
    }
}

#[test]
fn a_drivers_own_settings_files_are_followed() {
    let space = with_guarded_use("defined(TUNED)");
    for (options, file, on) in [
        (
            "--compiler flang-22 -- --config ../site.cfg",
            "../site.cfg",
            "-DTUNED\n",
        ),
        (
            "--compiler gfortran -- -specs=../site.specs",
            "../site.specs",
            "*cpp_unique_options:\n+ -DTUNED\n",
        ),
    ] {
        let options = options.replace("..", &space.path("..").to_string_lossy());
        let found = ["\n", on, "\n"].map(|settings| {
            space.write(file, settings);
            scan_finds_the_use(&space, "", &options)
        });
        assert_eq!(found, [false, true, false], "{options}");
    }
}

#[test]
fn a_compile_asks_a_wrapper_once_and_a_driver_not_at_all() {
    let space = Space::with(&[("main.f90", PRINT_REAL_SIZE)]);
    for (compiler, runs) in [
        ("gfortran", 1),
        ("flang-22", 1),
        ("mpif90.mpich", 2),
        ("h5fc", 2),
    ] {
        let compile = format!(
            "XDG_CACHE_HOME=$PWD/../home FORTMOD_LOG=debug fortmod compile -- {compiler} -c main.f90"
        );
        space.sh(&compile).ok().says("probing");
        let log = space.sh(&compile).ok().output;
        assert_eq!(log.matches(" ran ").count(), runs, "{log}");
    }
}

#[test]
fn a_probe_needs_neither_a_home_nor_the_temporary_folder() {
    let space = Space::with(&[("main.f90", PRINT_REAL_SIZE), ("../file", "")]);
    for compiler in ["gfortran", "mpif90.openmpi", "flang-22"] {
        let broken = "XDG_CACHE_HOME=$PWD/../file/cache TMPDIR=$PWD/gone";
        space
            .sh(&format!("{broken} fortmod scan --compiler {compiler}"))
            .ok();
    }
}

#[test]
fn a_wrapper_that_chooses_the_module_folder_is_left_alone() {
    let space = Space::with(&[("k.f90", &constant("k", "n", 1)), ("site/keep", "")]);
    space.script("../fc", "exec gfortran -Jsite \"$@\"");
    space.fortmod("compile -- ../fc -c k.f90").ok();
    assert_eq!(space.modules("."), set(["site/k.mod"]));
}

#[test]
fn opencoarrays_wrapper_is_known_by_the_compiler_that_it_runs() {
    let space = Space::with(&[
        ("k.f90", "module k\ninteger :: n[*]\nend module\n"),
        ("p.f90", "use k\nn = 1\nend\n"),
    ]);
    space.sh("caf --version").ok().lacks("GNU Fortran");
    space
        .fortmod("build --compiler caf")
        .compiled(&["k.f90", "p.f90"]);
    space.fortmod("doctor -- caf").ok().says("gfortran");
}
