//! Nothing is left out of a build, or taken into it, without a word.

use super::saying;
use crate::space::*;

#[test]
fn c_and_cxx_beside_fortran_are_compiled_if_called_and_named_if_not() {
    let main = "interface\ninteger function f() bind(c, name='Three')\nend function\nend interface\nprint '(i0)', f()\nend\n";
    let space = Space::with(&[
        ("main.f90", main),
        (
            "c/three.c",
            "int two(void);\nint Three(void) { return two() + 1; }\n",
        ),
        (
            "two.cpp",
            "#include <string>\nextern \"C\" int two() { return std::to_string(10).size(); }\n",
        ),
        (
            "windows.c",
            "#include <windows.h>\nint usleep(int n) { return 0; }\n",
        ),
    ]);
    space
        .fortmod("build")
        .ok()
        .says("no Fortran source needs a function from there: windows.c");
    assert_eq!(space.output("build/bin/main"), "3");
    space.write("late.c", "int main() {}\n");
    space.ninja().ok().says("late.c");
    space
        .fortmod("init")
        .ok()
        .says("windows.c is left out")
        .lacks("three.c");
    space.fortmod("build").ok().lacks("not compiled");
    assert_eq!(space.output("build/bin/main"), "3");
}

#[test]
fn an_included_file_is_compiled_only_if_it_is_needed_by_itself() {
    let space = Space::with(&[
        (
            "greet.F90",
            "#ifndef NAME\n#define NAME greet\n#endif\nsubroutine NAME\nprint '(a)', 'hello'\nend\n",
        ),
        ("again.F90", "#define NAME again\n#include \"greet.F90\"\n"),
        (
            "k.F90",
            "#ifndef INNER\nmodule k\n#endif\ninteger, parameter :: n = 1\n#ifndef INNER\nend\n#endif\n",
        ),
        (
            "os.F90",
            "module os\n#define INNER\n#include \"k.F90\"\n#ifdef _WIN32\ninclude 'names.f90'\n#endif\ncontains\n\
            #ifdef _WIN32\ninclude 'windows.f90'\n#else\ninclude 'posix.f90'\n#endif\nend\n",
        ),
        ("names.f90", "integer :: handle\n"),
        (
            "windows.f90",
            "subroutine wait\nuse kernel32\nend subroutine\n",
        ),
        (
            "posix.f90",
            "subroutine wait\nprint '(i0)', n\nend subroutine\n",
        ),
        (
            "main.f90",
            "use k, only: n\nuse os, only: wait\ncall greet\ncall wait\nend\n",
        ),
    ]);
    space.fortmod("build").lacks("warning").compiled(&[
        "greet.F90",
        "again.F90",
        "k.F90",
        "os.F90",
        "main.f90",
    ]);
    assert_eq!(space.output("build/bin/main"), "hello\n1");
    space.write("unfinished.f90", "print *, 1\n");
    space
        .ninja()
        .ok()
        .says("holds no program unit")
        .says("unfinished.f90");
}

#[test]
fn a_main_program_that_fortmod_toml_lacks_is_named() {
    let space = Space::with(&[
        ("src/k.f90", &saying("k", "k")),
        ("app/first.f90", "call k\nend\n"),
    ]);
    space
        .sh("fortmod init && fortmod build")
        .ok()
        .lacks("warning");
    space.write("app/second.f90", "end\n");
    space
        .ninja()
        .ok()
        .says("no table of fortmod.toml names it")
        .says("app/second.f90");
    space.write("src/third.f90", "end\n");
    space
        .ninja()
        .ok()
        .says("goes into library `project`")
        .says("src/third.f90");
}

#[test]
fn environments_of_python_and_conda_are_skipped() {
    let space = Space::with(&[
        ("main.f90", "end\n"),
        ("venv/pyvenv.cfg", ""),
        ("env/conda-meta/history", ""),
    ]);
    for folder in ["venv/lib", "env/lib", "local/site-packages"] {
        space.write(&format!("{folder}/sample.f90"), "not Fortran\nend\n");
    }
    space.fortmod("build").compiled(&["main.f90"]);
}

#[test]
fn a_subfolder_belongs_to_the_project_above_it() {
    let space = Space::with(&[
        (
            "fortmod.toml",
            "version = 1\nflags = ['-fdefault-real-8']\n",
        ),
        ("src/main.f90", "print '(i0)', kind(1.0)\nend\n"),
    ]);
    let run = space
        .sh("cd src && fortmod run")
        .ok()
        .says("project/fortmod.toml");
    assert_eq!(run.stdout, "8\n");
    let run = space.fortmod("run src").ok().says("without");
    assert_eq!(run.stdout, "4\n");
}

#[test]
fn a_generator_runs_again_when_python_that_it_imports_changes() {
    let space = Space::with(&[
        (
            "fortmod.toml",
            "version = 1\n[[generate]]\ninputs = ['main.fypp']\nfypp-flags = ['-Mtools', '--module=shapes']\n",
        ),
        ("main.fypp", "print '(i0)', ${shapes.RANK}$\nend\n"),
        ("tools/shapes/__init__.py", "from .limits import RANK\n"),
        ("tools/shapes/limits.py", "RANK = 3\n"),
    ]);
    assert_eq!(space.output("fortmod run"), "3");
    space.edit("tools/shapes/limits.py", "3", "15");
    assert_eq!(space.output("ninja -C build >&2 && build/bin/main"), "15");
}

#[test]
fn faults_point_at_their_real_cause() {
    let space = Space::with(&[
        (
            "one.f90",
            "module cases\n#ifdef MPI\nuse message_passing\n#endif\nend\nuse cases\nend\n",
        ),
        ("two.f90", "use cases\nend\n"),
    ]);
    space
        .fortmod("build")
        .exits(1)
        .says("is not preprocessed")
        .says("add -cpp");
    space
        .fortmod("build --profile fast")
        .exits(2)
        .says("debug, release")
        .lacks("fortmod.toml");
    space
        .fortmod("init --print")
        .ok()
        .says("module `cases` lies in the file of a main program");
    space.write(
        "fortmod.toml",
        "version = 1\n[library.a]\nkind = 'static'\n[program.p]\nkind = 'static'\n",
    );
    space.fortmod("build").exits(1).says("fortmod.toml:5");
}

#[test]
fn cxx_in_a_listed_folder_is_compiled_once_something_calls_it() {
    let space = Space::with(&[
        (
            "fortmod.toml",
            "version = 1\nprogram.main.sources = ['src']\n",
        ),
        ("src/main.f90", "end\n"),
        ("src/bindings.cpp", "#include <pybind11/absent.h>\n"),
    ]);
    space
        .fortmod("build")
        .ok()
        .says("not compiled")
        .says("bindings.cpp");
    let class = "namespace n { struct Box { int size() const; }; }\n";
    space.write(
        "src/bindings.cpp",
        format!("{class}extern \"C\" int size_() {{ return (new n::Box)->size(); }}\n"),
    );
    space.write(
        "src/box.cc",
        format!("{class}namespace n {{ int Box::size() const {{ return 4; }} }}\n"),
    );
    space.write(
        "src/main.f90",
        "integer, external :: size\nprint '(i0)', size()\nend\n",
    );
    assert_eq!(space.fortmod("run").ok().lacks("warning").stdout, "4\n");
}

#[test]
fn a_procedure_that_a_module_includes_is_also_external_where_that_is_called_or_listed() {
    let space = Space::with(&[
        (
            "src/greet.f90",
            "subroutine greet\nprint '(a)', 'hello'\nend subroutine\n",
        ),
        (
            "src/m.f90",
            "module m\ninteger :: other\ncontains\ninclude 'greet.f90'\nend\nmodule above\nuse m\nend\n",
        ),
    ]);
    let has_external = || space.output("nm build/lib/*.a").contains(" T greet_");
    for (declarations, is_external) in [
        ("use above", false),
        ("use m, only: greet", false),
        ("", true),
        ("use m, only: other", true),
        ("use m, inner => greet\nexternal greet", true),
        (
            "use m, inner => greet\ninterface\nsubroutine greet\nend\nend interface",
            true,
        ),
    ] {
        space.write(
            "main.f90",
            format!("program main\n{declarations}\ncall greet\nend\n"),
        );
        assert_eq!(space.output("fortmod run"), "hello");
        assert_eq!(has_external(), is_external, "{declarations}");
    }
    space.write(
        "fortmod.toml",
        "version = 1\nlibrary.l.sources = ['src/greet.f90', 'src/m.f90']\n",
    );
    space.sh("rm -r build && fortmod build").ok();
    assert!(has_external());
}
