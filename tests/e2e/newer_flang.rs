//! flang after 22, whose device runs write no modules and whose intrinsic modules are per triple.
//! No such release can be installed, so tests/fixtures/newer-flang stands in for it.

use crate::space::*;

/// The intrinsic module `machine` differs by triple. `common` exists for the host only.
fn with_newer_flang() -> Space {
    let space = Space::from("examples/lanes");
    space
        .sh("cp \"$REPOSITORY/tests/fixtures/newer-flang\" ..")
        .ok();
    for (triple, module, width) in [
        ("x86_64-pc-linux-gnu", "machine", 8),
        ("amdgcn-amd-amdhsa", "machine", 64),
        ("x86_64-pc-linux-gnu", "common", 0),
    ] {
        space.write(
            "../intrinsic.f90",
            constant(module, &format!("{module}_width"), width),
        );
        space.sh(&format!("cd .. && mkdir -p finclude/flang/{triple} && flang-22 -fsyntax-only -Jfinclude/flang/{triple} intrinsic.f90")).ok();
    }
    space
}

fn build(space: &Space, options: &str) -> Run {
    space.fortmod(&format!(
        "build {options} --compiler ../newer-flang -- {GFX90A_FLAGS}"
    ))
}

fn device_holds(space: &Space, value: u32) -> bool {
    space
        .device_ir("build/obj/bin/p/p.f90.o", "gfx90a")
        .contains(&format!("store i32 {value}"))
}

#[test]
fn the_stand_in_by_itself_writes_no_device_module() {
    let space = with_newer_flang();
    space.sh("../newer-flang -### -fopenmp --offload-arch=gfx90a -nogpulib -J. -c k.F90 2>&1 | grep '^ ' | bash -e").ok();
    assert!(space.read("k.mod").contains("lanes=8_4"));
}

#[test]
fn each_target_still_gets_its_own_modules() {
    let space = with_newer_flang();
    build(&space, "").ok();
    assert_eq!(
        space.modules("build/mod"),
        set(["k.mod", &format!("k.{GFX90A}.mod")])
    );
    assert!(device_holds(&space, 64));
    space.edit("k.F90", "= 64", "= 32");
    space.ninja().compiled(&["k.F90", "p.f90"]);
    assert!(device_holds(&space, 32));
    build(&space, "--layout shared")
        .ok()
        .says("module `k` differs");
}

#[test]
fn intrinsic_modules_follow_the_triple_also_below_a_host_only_module() {
    let space = with_newer_flang();
    space.write("k.F90", "module k\nuse host_only\nuse machine\nuse common\ninteger, parameter :: lanes = machine_width + common_width\nend\n");
    // Its checksums differ by target, through `machine`, and its declarations do not.
    space.write(
        "neutral.f90",
        "module neutral\nuse machine, only: machine_width\ntype t\nend type\nend\n",
    );
    space.write(
        "host_only.f90",
        "module host_only\nuse neutral, only: t\nuse machine, only: machine_width\nend\n",
    );
    space.write(
        "fortmod.toml",
        "version = 1\n[[files]]\nmatch = ['host_only.f90']\noffload = false\n",
    );
    build(&space, "--modules-first").ok().lacks("warning");
    assert_eq!(space.output("build/bin/p"), "host 8 device 8");
    assert!(device_holds(&space, 64));
}

/// Later versions take `-MD`. This stand-in's front ends list the module files on their search path.
#[test]
fn a_depfile_names_only_files_that_last() {
    let space = Space::from("examples/lanes");
    space.script(
        "../with-depfiles",
        r##"if [[ $1 = -fc1 ]]; then
  shopt -s nullglob
  while (($#)); do
    [[ $1 = -dependency-file ]] && depfile=$2 && shift 2
    [[ -d $1 ]] && found+=("$1"/k*.mod)
    words+=("$1") && shift
  done
  flang-22 "${words[@]}" && echo "p.o: ${found[*]}" >"${depfile:-/dev/null}"
elif [[ " $* " = *" -### "* ]]; then
  flang-22 "$@" 2>&1 | sed -E "/is-target-device/s#^ \"[^\"]*\" \"-fc1\"# \"$0\" \"-fc1\" \"-dependency-file\" \"p.d\"#" >&2
else
  exec flang-22 "$@"
fi"##,
    );
    let compile = "compile -- $PWD/../with-depfiles -fopenmp --offload-arch=gfx90a -nogpulib -c";
    for source in ["k.F90", "p.f90"] {
        space.fortmod(&format!("{compile} {source}")).ok();
    }
    space.sh("ls $(cut -d: -f2 p.d) /dev/null").ok().says("/k.");
}
