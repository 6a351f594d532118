//! Each fault is named with its place and its fix, and harms nothing.

use crate::space::*;

#[test]
fn a_cycle_is_shown_whole() {
    let space = Space::with(&[
        ("a.f90", "module a\nuse b\nend\n"),
        ("b.f90", "module b\n\nuse c\nend\n"),
        ("c.f90", "module c\nuse a\nend\n"),
    ]);
    space
        .fortmod("build")
        .exits(1)
        .says("a -> b -> c -> a")
        .says("a.f90:2")
        .says("b.f90:3")
        .says("c.f90:2")
        .says("help");
}

#[test]
fn two_providers_are_both_named() {
    let space = Space::with(&[
        ("cpu/m.f90", "module m\nend\n"),
        ("gpu/m.f90", "\nmodule M\nend\n"),
    ]);
    space
        .fortmod("ninja")
        .exits(1)
        .says("provided twice")
        .says("cpu/m.f90:1")
        .says("gpu/m.f90:2");
    space
        .fortmod("build --exclude gpu")
        .compiled(&["cpu/m.f90"]);
}

#[test]
fn a_missing_module_comes_with_near_names() {
    let space = Space::with(&[
        ("a.f90", "module constants\nend\n"),
        ("b.f90", "use iso_c_binding\nuse contsants\nend\n"),
    ]);
    space
        .fortmod("build")
        .exits(1)
        .says("b.f90:2")
        .says("did you mean `constants`")
        .lacks("`iso_c_binding`");
}

#[test]
fn a_stray_module_file_is_reported_and_kept() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.fortmod("build").ok();
    space.sh("gfortran -fsyntax-only a.f90").ok();
    space.edit("a.f90", "1", "2");
    space
        .ninja()
        .exits(1)
        .says("stray module file")
        .says("main.f90:2");
    space.sh("mv a.mod build/").ok();
    space.ninja().exits(1).says("stray module file");
    assert!(space.exists("build/a.mod"));
}

#[test]
fn a_predicted_file_that_is_not_written_stops_the_build() {
    let space = Space::with(&[("a.f90", &constant("a", "n", 1))]);
    space.script(
        "fc",
        "gfortran \"$@\" && if [[ $PWD = */build ]]; then find . -name a.mod -delete; fi",
    );
    space
        .fortmod("build --compiler ./fc")
        .exits(1)
        .says("did not write a.mod")
        .says("a.f90:1");
}

#[test]
fn odd_characters_in_paths_and_flags_stay_text() {
    for toolchain in TOOLCHAINS {
        let space = Space::named("my $HOME: größe #1 'q' (x) 5% a,b=c [d] {e}");
        space.write("in c$x/v é.h", "#define V 7\n");
        space.write(
            "s:$y/-ü a.F90",
            format!("#include \"v é.h\"\n{}", constant("a", "n", "V + len(T)")),
        );
        space.write("ma in;$.f90", printing("a", "n"));
        let separator = if toolchain.contains(" -- ") { "" } else { "--" };
        space
            .fortmod(&format!(
                "build -B 'o ut$:é' {toolchain} {separator} '-Iin c$x' '-DT=\"$(x) `y`;\"'"
            ))
            .ok();
        assert_eq!(space.output("'o ut$:é/bin/ma in;$'"), "16");
        space.edit("in c$x/v é.h", "7", "8");
        space.sh("ninja -C 'o ut$:é'").ok();
        assert_eq!(space.output("'o ut$:é/bin/ma in;$'"), "17");
        space.sh("ninja -C 'o ut$:é'").did_nothing();
    }
}

#[test]
fn a_path_that_ninja_cannot_express_is_refused() {
    for name in ["a|b.f90", "a\nb.f90"] {
        Space::with(&[(name, "end\n")])
            .fortmod("build")
            .exits(1)
            .says("Ninja cannot express")
            .says("b.f90")
            .says("rename");
    }
}

#[test]
fn files_that_fortmod_did_not_make_are_never_overwritten() {
    for name in [
        "build.ninja",
        "compile_commands.json",
        "bin/main",
        "mod/a.mod",
    ] {
        let space = Space::with(&[
            ("a.f90", &constant("a", "n", 1)),
            ("main.f90", &printing("a", "n")),
        ]);
        space.write(&format!("build/{name}"), "mine");
        for _ in 0..2 {
            space
                .fortmod("build")
                .exits(2)
                .says("fortmod did not make it")
                .says(name);
        }
        assert_eq!(space.read(&format!("build/{name}")), "mine");
    }
}

#[test]
fn wrong_usage_exits_2() {
    let space = Space::with(&[("a.f90", "end\n")]);
    space
        .fortmod("build --compiler no-such-fortran")
        .exits(2)
        .says("was not found");
    space.fortmod("build nowhere").exits(2).says("nowhere");
    space
        .fortmod("build -- -fno-such-flag")
        .exits(2)
        .says("-fno-such-flag");
    space.fortmod("build --layout flat").exits(2).says("suffix");
    space
        .fortmod("build --profile fast")
        .exits(2)
        .says("no profile `fast`");
    space
        .sh("FORTMOD_LAYOUT=flat fortmod build")
        .exits(2)
        .says("FORTMOD_LAYOUT");
    space
        .sh("FFLAGS=\"'-O2\" fortmod build")
        .exits(2)
        .says("FFLAGS");
}

#[test]
fn an_unknown_compiler_can_be_given_a_family() {
    let space = Space::with(&[("a.f90", &constant("a", "n", 1))]);
    space.script("fc", "if [ \"$1\" = --version -o \"$1\" = -V ]; then echo Acme 1.0; exit; fi\n{ gfortran \"$@\" 2>&1 >&3 | sed /^COLLECT_GCC=/d >&2; exit ${PIPESTATUS[0]}; } 3>&1");
    space
        .fortmod("build --compiler ./fc")
        .exits(2)
        .says("Acme 1.0")
        .says("--family");
    space
        .fortmod("build --compiler ./fc --family gfortran")
        .compiled(&["a.f90"]);
}

#[test]
fn invisible_causes_are_named() {
    let space = Space::with(&[
        (
            "old.f",
            "C     From an old Mac\r      MODULE K\r      END\r",
        ),
        ("main.f90", "use k\nend\n"),
    ]);
    let cause = "lines end in CR alone";
    space.fortmod("scan").ok().says(cause).says("--> old.f");
    space
        .fortmod("build")
        .exits(1)
        .says("module `k` was found neither")
        .says(cause);
    // gfortran's preprocessor mends such line ends.
    space
        .fortmod("build --compiler gfortran -- -cpp")
        .ok()
        .lacks(cause);
    for (text, code) in [
        ("version\u{a0}= 1", "U+00A0"),
        ("version = 1\nflags = [“-g”]", "U+201C"),
    ] {
        space.write("fortmod.toml", text);
        space.fortmod("build").exits(1).says(code);
    }
}
