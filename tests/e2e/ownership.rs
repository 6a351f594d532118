//! In a build folder, fortmod replaces and removes only what it made for this project.

use crate::space::*;

#[test]
fn another_projects_build_is_left_alone_until_it_is_cleaned() {
    let space = Space::with(&[("a/one.f90", "end\n"), ("b/two.f90", "end\n")]);
    space.fortmod("build a -B out").ok();
    space
        .fortmod("build b -B out")
        .exits(2)
        .says("holds the build of another project");
    assert!(space.exists("out/bin/one"));
    space
        .sh("fortmod clean -B out && fortmod build b -B out")
        .ok();
    space.sh("mv b moved && fortmod build moved -B out").ok();
}

#[test]
fn the_users_files_in_a_build_folder_stay() {
    let config = "version = 1\n[[generate]]\ninputs = ['m.in']\noutput = '{stem}.f90'\n\
        command = ['cp', '{input}', '{output}']\n";
    let space = Space::with(&[
        ("fortmod.toml", config),
        ("m.in", "end\n"),
        ("../out/.fortmod-backup", "mine"),
    ]);
    let generated = "../out/gen/lib/project/m.f90";
    space.write(generated, "mine");
    space
        .fortmod("build -B ../out")
        .says("fortmod did not make it");
    assert_eq!(space.read(generated), "mine");
    space.remove(generated);
    space
        .sh("ln -s unmounted ../out/build.ninja && fortmod build -B ../out")
        .says("fortmod did not make it");
    space.remove("../out/build.ninja");
    space.fortmod("build -B ../out").ok();
    assert_eq!(space.read("../out/.fortmod-backup"), "mine");
}
