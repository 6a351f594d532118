//! examples/meson: `fortmod compile` as the launcher, under a build system that sees no variants.

use crate::space::*;

const SETUP: &str = "meson setup build --native-file fortmod.ini";

/// Lanes gives the right values, before and after a change that only the device sees.
fn follows_a_change_for_the_device(space: &Space) {
    space.sh(SETUP).ok();
    space.ninja().ok().lacks("warning");
    assert_eq!(space.offloaded_output("build/p"), "host 8 device 64");
    space.ninja().did_nothing();
    space.edit("src/k.F90", "= 64", "= 32");
    space.ninja().ok();
    assert_eq!(space.offloaded_output("build/p"), "host 8 device 32");
    space.ninja().did_nothing();
}

#[test]
fn the_meson_example_offloads_lanes_and_rebuilds_what_a_change_reaches() {
    let space = Space::from("examples/meson");
    follows_a_change_for_the_device(&space);
    space.edit("src/k.F90", "end module", "end module ! a comment");
    space.ninja().ok().says("k.F90.o").lacks("p.f90.o");
}

#[test]
fn meson_passes_variants_from_a_library_through_another_module() {
    let space = Space::from("examples/meson");
    space.write("src/between.f90", "module between\n  use k\nend module\n");
    space.edit("src/p.f90", "use k", "use between");
    let library = "link_with: static_library('k', 'src/k.F90', 'src/between.f90'),";
    space.edit(
        "meson.build",
        "  'src/k.F90',\n  'src/p.f90',",
        &format!("  'src/p.f90',\n  {library}"),
    );
    follows_a_change_for_the_device(&space);
}

#[test]
fn an_edited_include_and_a_lost_variant_are_noticed() {
    let space = Space::from("examples/meson");
    space.write("src/lanes.h", "#define LANES 64\n");
    space.edit("src/k.F90", "= 64", "= LANES");
    space.write(
        "src/k.F90",
        format!("#include \"lanes.h\"\n{}", space.read("src/k.F90")),
    );
    space.sh(&format!("{SETUP} && ninja -C build")).ok();
    space.write("src/lanes.h", "#define LANES 16\n");
    space.ninja().ok();
    assert_eq!(space.offloaded_output("build/p"), "host 8 device 16");
    let variant = space.output("find build -name 'k.*.mod'");
    space.remove(&variant);
    space.ninja().ok();
    assert!(space.exists(&variant));
    space.ninja().did_nothing();
}

#[test]
fn a_cmake_package_is_still_found() {
    let space = Space::from("examples/meson");
    space.write(
        "prefix/lib/cmake/Mesh/MeshConfig.cmake",
        "add_library(Mesh::Mesh INTERFACE IMPORTED)\n",
    );
    space.write(
        "meson.build",
        space.read("meson.build")
            + "dependency('Mesh', method: 'cmake', modules: ['Mesh::Mesh'])\n",
    );
    space
        .sh(&format!("{SETUP} --cmake-prefix-path $PWD/prefix"))
        .ok();
}
