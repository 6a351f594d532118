//! examples/cmake, with the CPU as a real offload device.

use super::{Build, FIND, HEADER, HOOK_ALL, cpu_device, matrix};
use crate::space::{Space, constant, set};

const VARIANT: &str = "k.x86_64-pc-linux-gnu.mod";

matrix!(each_target_gets_its_own_value:
    oldest_ninja = OLDEST NINJA, oldest_multi = OLDEST MULTI, oldest_make = OLDEST MAKE,
    newest_ninja = NEWEST NINJA, newest_multi = NEWEST MULTI, newest_make = NEWEST MAKE);

fn each_target_gets_its_own_value(cmake: &'static str, generator: &'static str) {
    let space = Space::from("examples/cmake");
    space.edit("lanes/CMakeLists.txt", "k.F90", "k.F90 wide.f90");
    space.write("lanes/wide.f90", constant("wide", "width", 32));
    let build = Build::new(&space, cmake, generator);
    let offload = cpu_device(&space);
    let seen = || space.offloaded_output(&build.program("p"));
    build.configure(&format!("{FIND} {offload}")).ok();
    build.compiles(&["k.F90", "wide.f90", "p.f90"]);
    assert_eq!(seen(), "host 8 device 64");
    build.does_nothing();

    // An edit that changes no module, and a deleted variant.
    space.edit("lanes/k.F90", "module k\n", "module k ! lanes\n");
    build.compiles(&["k.F90"]);
    space.remove(&format!("build/lanes/{VARIANT}"));
    build.build().ok();
    assert!(space.exists(&format!("build/lanes/{VARIANT}")));
    build.does_nothing();

    // A `use` that only the device sees, of a module that changes in the same build.
    let device_use = "#ifndef __x86_64__\n  use wide\n#endif\n  implicit none";
    space.edit("lanes/k.F90", "  implicit none", device_use);
    space.edit("lanes/k.F90", "= 64", "= width");
    space.edit("lanes/wide.f90", "32", "16");
    build.compiles(&["k.F90", "wide.f90", "p.f90"]);
    assert_eq!(seen(), "host 8 device 16");

    // A separate project, through install and find_package.
    build.cmake("install", "--prefix \"$PWD/prefix\"").ok();
    let rules =
        "find_package(Lanes REQUIRED)\nadd_executable(p ../p.f90)\ntarget_link_libraries(p lanes)";
    space.write("user/CMakeLists.txt", format!("{HEADER}{rules}\n"));
    let user = Build {
        folder: "user/build",
        ..build
    };
    let arguments = format!("-S user {HOOK_ALL} {offload} -DCMAKE_PREFIX_PATH=\"$PWD/prefix\"");
    user.configure(&arguments).ok();
    user.compiles(&["p.f90"]);
    assert_eq!(
        space.offloaded_output(&user.program("p")),
        "host 8 device 16"
    );
    user.does_nothing();

    // A renamed module, and a change for the device alone.
    space.edit("lanes/wide.f90", "module wide", "module broad");
    space.edit("lanes/wide.f90", "16", "4");
    space.edit("lanes/k.F90", "use wide", "use broad");
    build.compiles(&["k.F90", "wide.f90", "p.f90"]);
    assert_eq!(seen(), "host 8 device 4");
    let broad = "broad.x86_64-pc-linux-gnu.mod";
    assert_eq!(
        space.modules("build/lanes"),
        set(["k.mod", VARIANT, "broad.mod", broad])
    );

    build.cmake("build", "--target clean").ok();
    assert_eq!(space.modules("build/lanes"), set([]));
}
