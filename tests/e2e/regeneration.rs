//! Plain `ninja` stays right, whatever changes around the sources.

use crate::space::*;

#[track_caller]
fn builds_and_prints(space: &Space, expected: &str) {
    space.ninja().ok();
    assert_eq!(space.output("build/bin/main"), expected);
    space.ninja().did_nothing();
}

#[test]
fn new_uses_files_and_folders_are_found() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.fortmod("ninja").ok();
    builds_and_prints(&space, "1");
    space.write("deep/er/z.f90", constant("z", "m", 5));
    space.write("a.f90", "module a\nuse z, only: n => m\nend\n");
    builds_and_prints(&space, "5");
    space.sh("mv deep/er moved && rmdir deep").ok();
    builds_and_prints(&space, "5");
    space.write("second.f90", printing("z", "m"));
    space.ninja().compiled(&["second.f90"]);
    space.remove("second.f90");
    space.ninja().ok();
    assert!(!space.exists("build/bin/second"));
}

#[test]
fn an_edit_that_changes_no_edge_leaves_the_manifest_alone() {
    let space = Space::with(&[("a.f90", &constant("a", "n", 1))]);
    space.fortmod("build").ok();
    let date = space.modified("build/build.ninja");
    space.edit("a.f90", "1", "2");
    space.ninja().compiled(&["a.f90"]);
    assert_eq!(space.modified("build/build.ninja"), date);
}

#[test]
fn includes_may_change_appear_and_go() {
    let space = Space::with(&[
        ("../far/sub/n.h", "#define N 1\n"),
        ("../near/sub/other.h", ""),
        ("main.F90", "#include \"sub/n.h\"\nprint '(i0)', N\nend\n"),
    ]);
    space.write("../older.h", "#define N 3\n");
    space.fortmod("build -- -I../near -I../far").ok();
    space.edit("../far/sub/n.h", "1", "2");
    builds_and_prints(&space, "2");
    space.sh("mv ../older.h ../near/sub/n.h").ok();
    builds_and_prints(&space, "3");
    space.remove("../near/sub/n.h");
    builds_and_prints(&space, "2");
    space.remove("../far/sub/n.h");
    space
        .ninja()
        .exits(1)
        .says("`sub/n.h` was not found")
        .says("main.F90:1");
}

#[test]
fn a_source_replaced_by_an_older_file_is_recompiled() {
    let space = Space::with(&[
        ("../old.f90", &constant("a", "n", 2)),
        ("a.f90", &constant("a", "n", 1)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.fortmod("build").ok();
    space.sh("mv ../old.f90 a.f90").ok();
    builds_and_prints(&space, "2");
}

#[test]
fn outside_modules_may_change_appear_and_go() {
    for compiler in ["gfortran", "flang-22"] {
        let space = Space::with(&[("main.f90", &printing("outside", "n"))]);
        let install = |folder: &str, value: u32| {
            space.write("../outside.f90", constant("outside", "n", value));
            space.sh(&format!("mkdir -p ../{folder} && cd .. && {compiler} -fsyntax-only -J{folder} outside.f90")).ok();
        };
        install("far", 1);
        space
            .fortmod(&format!(
                "build --compiler {compiler} -- -I../near -I../far"
            ))
            .ok();
        install("far", 2);
        builds_and_prints(&space, "2");
        install("near", 3);
        builds_and_prints(&space, "3");
        space.remove("../near/outside.mod");
        builds_and_prints(&space, "2");
        space.remove("../far/outside.mod");
        space
            .ninja()
            .exits(1)
            .says("module `outside` was found neither");
    }
}

#[test]
fn the_configuration_may_appear_change_and_go() {
    let space = Space::with(&[(
        "main.F90",
        "#ifndef N\n#define N 1\n#endif\nprint '(i0)', N\nend\n",
    )]);
    space.fortmod("build").ok();
    space.write("fortmod.toml", "version = 1\ndefines = ['N=2']\n");
    builds_and_prints(&space, "2");
    space.edit("fortmod.toml", "N=2", "N=3");
    builds_and_prints(&space, "3");
    space.remove("fortmod.toml");
    builds_and_prints(&space, "1");
}

#[test]
fn a_changed_compiler_rebuilds_everything() {
    let space = Space::with(&[
        ("a.F90", &constant("a", "n", "N")),
        ("main.f90", &printing("a", "n")),
    ]);
    space.script("../tools/one", "exec gfortran -DN=1 \"$@\"");
    space.script("../tools/two", "exec flang-22 -DN=2 \"$@\"");
    space
        .sh("mkdir ../bin && ln -s ../tools/one ../bin/fc")
        .ok();
    space.fortmod("build --compiler ../bin/fc").ok();
    space.sh("ln -sf ../tools/two ../bin/fc").ok();
    builds_and_prints(&space, "2");
    space.script("../tools/two", "exec flang-22 -DN=3 \"$@\"");
    builds_and_prints(&space, "3");
}

#[test]
fn the_environment_is_recorded_and_then_ignored() {
    let space = Space::from("examples/lanes");
    let flags = space.cpu_device_flags();
    space.sh(&format!("FC=flang-22 FFLAGS='{flags}' LDLIBS=-lm FORTMOD_LAYOUT=subdir FORTMOD_DEVICE_FLAGS=-U__x86_64__ fortmod ninja")).ok();
    space.edit("k.F90", "= 64", "= 32");
    space
        .sh("FORTMOD_LAYOUT=shared FORTMOD_DEVICE_FLAGS=-Dlanes=x FC=false ninja -C build")
        .ok();
    assert_eq!(space.offloaded_output("build/bin/p"), "host 8 device 32");
    assert!(space.exists("build/mod/x86_64-pc-linux-gnu/k.mod"));
}

#[test]
fn a_copied_checkout_builds_its_own_sources() {
    let space = Space::with(&[
        ("inc/n.h", "#define N 1\n"),
        ("main.F90", "#include \"n.h\"\nprint '(i0)', N\nend\n"),
    ]);
    space.fortmod("build -- -Iinc").ok();
    space.sh("cp -a . ../copy").ok();
    space.edit("../copy/inc/n.h", "1", "2");
    assert_eq!(
        space.output("ninja -C ../copy/build >&2 && ../copy/build/bin/main"),
        "2"
    );
    space.ninja().ok();
    assert_eq!(space.output("build/bin/main"), "1");
}

#[test]
fn the_commands_in_compile_commands_json_run() {
    let space = Space::with(&[("a.f90", &constant("a", "n", 1))]);
    space.fortmod("build -- -O1").ok();
    let commands = space.sh("cat build/compile_commands.json").json();
    assert_eq!(commands[0]["file"], space.path("a.f90").to_str().unwrap());
    let words: Vec<_> = commands[0]["arguments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect();
    assert!(words[0].ends_with("gfortran") && words.contains(&"-O1"));
    space
        .sh(&format!(
            "cd {} && {}",
            commands[0]["directory"],
            words.join(" ")
        ))
        .ok();
}

/// Runs `fortmod build`, and says whether it had to load the project.
#[track_caller]
fn loads(space: &Space, compiled: &[&str]) -> bool {
    let run = space
        .sh("FORTMOD_LOG=fortmod_ninja=debug fortmod build")
        .compiled(compiled);
    run.output.contains("loaded ")
}

#[test]
fn only_a_change_loads_the_project() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("b.f90", &constant("b", "n", 5)),
        ("which.h", "use a\n"),
        ("main.F90", "#include \"which.h\"\nprint '(i0)', n\nend\n"),
    ]);
    assert!(loads(&space, &["a.f90", "b.f90", "main.F90"]));
    assert!(!loads(&space, &[]));
    space.write("which.h", "use b\n");
    assert!(loads(&space, &["main.F90"]));
    assert!(!loads(&space, &[]));
    space.edit("b.f90", "5", "6");
    builds_and_prints(&space, "6");
    space.write("a.f90", constant("c", "n", 1));
    assert!(loads(&space, &["a.f90"]));
}

#[test]
fn plain_ninja_sees_a_file_that_is_overwritten_with_an_older_date() {
    let space = Space::with(&[
        ("a.f90", "module a\ninclude 'n.inc'\nend\n"),
        ("n.inc", "integer, parameter :: n = 1\n"),
        ("b.f90", &constant("b", "n", 5)),
        ("main.f90", &printing("a", "n")),
    ]);
    space
        .sh("sed s/1/2/ n.inc >../n.inc && sed 's/use a/use b/' main.f90 >../main.f90")
        .ok();
    space.sh("touch n.inc main.f90 && fortmod build").ok();
    for (file, expected) in [("n.inc", "2"), ("main.f90", "5")] {
        space.sh(&format!("cp -p ../{file} {file}")).ok();
        builds_and_prints(&space, expected);
    }
}

#[test]
fn plain_ninja_sees_a_version_that_is_dated_before_the_last_build() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.write("../a.f90", constant("a", "n", 2));
    space.sh("fortmod build && cp -p ../a.f90 .").ok();
    builds_and_prints(&space, "2");
}

#[test]
fn a_build_folder_with_dates_in_whole_seconds_comes_to_rest() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("main.f90", &printing("a", "n")),
    ]);
    space
        .sh("touch -d '2020-01-01 00:00:00.5' *.f90 . && fortmod build -B ../b")
        .ok();
    space
        .sh("cd .. && tar cf b.tar b && rm -r b && tar xf b.tar && ninja -C b && ninja -C b")
        .ok();
    space.sh("ninja -C ../b").did_nothing();
}

#[test]
fn plain_ninja_sees_a_c_header_that_is_overwritten_with_an_older_date() {
    let main =
        "interface\ninteger function n() bind(c)\nend\nend interface\nprint '(i0)', n()\nend\n";
    let space = Space::with(&[
        ("../n.h", "#define N 2\n"),
        ("n.c", "#include \"n.h\"\nint n(void) { return N; }\n"),
        ("main.f90", main),
    ]);
    space.sh("sed s/2/1/ ../n.h >n.h && fortmod build").ok();
    space.sh("cp -p ../n.h n.h").ok();
    builds_and_prints(&space, "2");
}

#[test]
fn an_edit_can_be_undone_by_restoring_the_older_file() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.sh("fortmod build && cp -p a.f90 ../saved").ok();
    space.edit("a.f90", "1", "2");
    builds_and_prints(&space, "2");
    space.sh("cp -p ../saved a.f90 && fortmod build").ok();
    assert_eq!(space.output("build/bin/main"), "1");
}

#[test]
fn an_only_list_that_brings_in_a_separate_procedure_adds_the_smod_file() {
    let interface =
        "module a\ninteger n\ninterface\nmodule subroutine s\nend subroutine\nend interface\nend\n";
    let space = Space::with(&[
        ("a.f90", interface),
        ("b.f90", "module b\nuse a, only: n\nend\n"),
    ]);
    space.fortmod("build").ok();
    assert!(!space.read("build/build.ninja").contains("b.smod"));
    space.edit("b.f90", "only: n", "only: s");
    space.ninja().compiled(&["b.f90"]);
    assert!(space.read("build/build.ninja").contains("b.smod") && space.exists("build/mod/b.smod"));
}

#[test]
fn dates_in_the_future_hide_no_edit_and_cause_no_rebuild() {
    for when in ["never", "always"] {
        let space = Space::with(&[
            ("a.f90", "module a\ninclude 'n.inc'\nend\n"),
            ("n.inc", "integer, parameter :: n = 1\n"),
            ("b.f90", &constant("b", "n", 5)),
            ("main.f90", &printing("a", "n")),
        ]);
        space.fortmod(&format!("build --modules-first={when}")).ok();
        space.sh("touch -d '+1 hour' a.f90 n.inc .").ok();
        space.ninja().ok();
        space.ninja().compiled(&[]);
        for (edit, expected) in [
            ("sed -i s/1/2/ n.inc && touch -d '+30 minutes' n.inc", "2"),
            ("sed -i s/2/3/ n.inc", "3"),
            ("sed -i 's/use a/use b/' main.f90", "5"),
            ("sed -i s/5/6/ b.f90 && touch a.f90", "6"),
        ] {
            space.sh(&format!("{edit} && ninja -C build")).ok();
            assert_eq!(space.output("build/bin/main"), expected, "{edit}");
        }
        space.ninja().did_nothing();
    }
}

#[test]
fn an_unpacked_tree_rebuilds_only_what_is_edited() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("b.f90", &constant("b", "n", 5)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.fortmod("build").ok();
    for (old, new) in [("use a", "use b"), ("print", "  print")] {
        space.sh("tar --format=posix -cf ../all.tar . && mv * \"$(mktemp -dp ..)\" && tar -xf ../all.tar").ok();
        space.edit("main.f90", old, new);
        space.ninja().compiled(&["main.f90"]);
    }
}

#[test]
fn a_compile_that_does_more_than_its_rule_declares_fails_once() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("b.f90", &constant("b", "n", 5)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.fortmod("build").ok();
    space.write("empty.inc", "");
    space.write(
        "main.f90",
        "module c\ninclude 'empty.inc'\nend\n".to_owned() + &printing("b", "n"),
    );
    // Under this name Ninja does not regenerate, as if the edit had come after the scan.
    space
        .sh("ninja -C build -f \"$PWD/build/build.ninja\"")
        .exits(1)
        .says("main.f90 provides module `c` and uses module `b` and includes")
        .says("build again");
    builds_and_prints(&space, "5");
}

#[test]
fn flags_that_a_wrapper_starts_to_add_rebuild_everything() {
    let space = Space::with(&[
        ("main.f90", "print '(i0)', kind(1.0)\nend\n"),
        ("../fc.flags", "gfortran"),
    ]);
    space.script("../fc", "exec $(cat \"$0.flags\") \"$@\"");
    for (command, expected) in [("gfortran", "4"), ("gfortran -fdefault-real-8", "8")] {
        space.write("../fc.flags", command);
        space.fortmod("build --compiler ../fc").ok();
        assert_eq!(space.output("build/bin/main"), expected);
    }
}

#[test]
fn a_kill_between_any_two_writes_of_a_generation_is_made_good() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 0)),
        ("main.f90", &printing("a", "n")),
    ]);
    space.fortmod("build").ok();
    for count in 1.. {
        // A new module, and an older file in place of the source: both need the ledger.
        space.write(
            "a.f90",
            constant("a", "n", count) + &constant(&format!("m{count}"), "k", 0),
        );
        space.sh("touch -d '-1 hour' a.f90 && touch .").ok();
        let kill = format!("inject=/^rename:signal=KILL:when={count}");
        let run = space.sh(&format!(
            "cd build && strace -qq -o /dev/null -e trace=/^rename -e {kill} fortmod regenerate"
        ));
        space.ninja().ok();
        assert_eq!(space.output("build/bin/main"), count.to_string());
        assert_eq!(
            space.modules("build/mod"),
            set(["a.mod", &format!("m{count}.mod")])
        );
        assert_eq!(
            space.output("find build -name '.fortmod-*' -o -name '.tmp*'"),
            ""
        );
        if run.status == 0 {
            assert!(count > 4, "{}", run.output);
            break;
        }
    }
}

#[test]
fn building_one_program_keeps_the_outputs_of_the_others_current() {
    let space = Space::with(&[
        ("../old.h", "#define N 3\n"),
        ("n.h", "#define N 1\n"),
        ("one.F90", "#include \"n.h\"\nend\n"),
        ("main.F90", "#include \"n.h\"\nprint '(i0)', N\nend\n"),
        ("gone.f90", "end\n"),
    ]);
    space.fortmod("build").ok();
    space.sh("mv ../old.h n.h && rm gone.f90").ok();
    space.fortmod("build --program one").compiled(&["one.F90"]);
    assert!(space.exists("build/bin/main") && !space.exists("build/bin/gone"));
    space.fortmod("build").compiled(&["main.F90"]);
    assert_eq!(space.output("build/bin/main"), "3");
}

#[test]
fn a_rescan_looks_at_each_include_folder_only_a_few_times() {
    let space = Space::with(&[("far/sub/n.h", ""), ("near/other.h", "")]);
    for n in 0..60 {
        space.write(
            &format!("m{n}.F90"),
            format!("#include \"sub/n.h\"\nmodule m{n}\nend\n"),
        );
    }
    let generate = "fortmod ninja -- -Inear -Ifar";
    space.sh(generate).ok();
    space.write("new.f90", "module new\nend\n");
    let calls = space.output(&format!(
        "strace -f -qq -e trace=%file -o ../trace {generate} && grep -c '/near[/\"]' ../trace"
    ));
    assert!(calls.parse::<u32>().unwrap() < 40, "{calls}");
}
