//! Offload jobs and module files that do not look like the usual ones.

use super::*;

const OFFLOAD: &str = "-fopenmp --offload-arch=gfx90a -nogpulib";
const WIDTH: &str = "module width\n#ifdef __x86_64__\ninteger, parameter :: lanes = 1111\n#else\ninteger, parameter :: lanes = 6464\n#endif\nend\n";

fn kernel(module: &str) -> String {
    format!("subroutine kernel(n)\nuse {module}\n!$omp declare target\nn = lanes\nend\n")
}

/// flang 22, whose device job is listed as `sed` edits it. `undo` turns each word back.
fn edited_flang(space: &Space, sed: &str, undo: &str) {
    space.script(
        "../flang",
        &format!(
            "[[ $1 = -fc1 ]] && exec flang-22 \"${{@{undo}}}\"\n[[ \" $* \" = *' -### '* ]] || exec flang-22 \"$@\"\n\
             flang-22 \"$@\" 2>&1 | sed -E -e '/-fc1.*amdgcn.*is-target-device/{{' -e \"s#^ \\\"[^\\\"]*# \\\"$0#\" -e '{sed}' -e '}}' >&2"
        ),
    );
}

#[test]
fn cuda_kernels_get_the_gpus_modules() {
    let source =
        "attributes(global) subroutine kernel(n)\nuse width\ninteger :: n(1)\nn(1) = lanes\nend\n";
    let space = Space::with(&[("width.F90", WIDTH), ("kernel.F90", source)]);
    // The CUDA toolkit is not needed to see the PTX.
    space.script(
        "../bin/ptxas",
        "cp \"${@: -1}\" \"$PTX\" && touch \"${@: -2:1}\"",
    );
    space.script("../bin/fatbinary", "touch \"$4\"");
    let (tools, flags) = (
        "PTX=$PWD/last.ptx PATH=$PWD/../bin:$PATH",
        "-x cuda --offload-arch=sm_52 -nogpulib",
    );
    let compile = format!("{tools} fortmod compile -- flang-22 {flags} -c");
    space
        .sh(&format!("{compile} width.F90 && {compile} kernel.F90"))
        .ok()
        .lacks("warning");
    assert!(space.read("last.ptx").contains("6464"));
    assert!(space.read("width.mod").contains("1111"));
    assert!(
        space
            .read("width.nvptx64-nvidia-cuda-sm_52.mod")
            .contains("6464")
    );

    space
        .sh("rm *.o *.mod last.ptx && mv kernel.F90 kernel.cuf")
        .ok();
    space
        .sh(&format!(
            "{tools} fortmod build --compiler flang-22 -- {flags}"
        ))
        .ok();
    let ptx = space.read("last.ptx");
    assert!(ptx.contains("kernel") && ptx.contains("6464"), "{ptx}");
}

#[test]
fn a_bundles_variant_can_be_named_by_its_architecture() {
    let space = Space::with(&[("width.F90", WIDTH)]);
    space
        .fortmod(&format!(
            "compile --layout bundle -- flang-22 {OFFLOAD} -c width.F90"
        ))
        .ok();
    space
        .fortmod("bundle extract width.modbundle -o device --target gfx90a")
        .ok();
    assert!(space.read("device/width.mod").contains("6464"));
}

#[test]
fn variants_keep_their_names_under_amds_newer_triple() {
    let space = Space::with(&[("width.F90", WIDTH), ("kernel.f90", &kernel("width"))]);
    edited_flang(
        &space,
        "s/amdgcn-amd/amdgpu9.0a-amd/",
        "/#amdgpu9.0a-/amdgcn-",
    );
    space
        .fortmod(&format!("compile -- flang-22 {OFFLOAD} -c width.F90"))
        .ok();
    space
        .fortmod(&format!("compile -- ../flang {OFFLOAD} -c kernel.f90"))
        .ok()
        .lacks("warning");
    assert!(
        space
            .device_ir("kernel.o", "gfx90a")
            .contains("store i32 6464")
    );
    space
        .fortmod(&format!(
            "compile --target-flags=gfx90a=-D__x86_64__ -- ../flang {OFFLOAD} -c width.F90"
        ))
        .ok();
    assert_eq!(
        space.modules("."),
        set(["width.mod", &format!("width.{GFX90A}.mod")])
    );
    assert!(space.read(&format!("width.{GFX90A}.mod")).contains("1111"));
}

#[test]
fn a_front_end_job_without_a_target_is_an_error() {
    let space = Space::with(&[("width.F90", WIDTH)]);
    edited_flang(
        &space,
        "s/amdgcn-amd-amdhsa/riscv64-acme-none/; s/-fopenmp-is-target-device/-fnew-mark/",
        "",
    );
    // Also where only a wrapper asks for offloading.
    space.script(
        "../fc",
        &format!("exec \"${{0%/*}}/flang\" {OFFLOAD} \"$@\""),
    );
    for command in [format!("../flang {OFFLOAD}"), "../fc".into()] {
        space
            .fortmod(&format!("compile -- {command} -c width.F90"))
            .exits(1)
            .says("cannot tell which target")
            .says("riscv64-acme-none");
    }
    assert!(!space.exists("width.o"));
}

#[test]
fn a_hermetic_module_cannot_smuggle_host_values_onto_a_device() {
    let space = Space::with(&[
        ("width.F90", WIDTH),
        ("relay.f90", "module relay\nuse width\nend\n"),
        ("outer.f90", "module outer\nuse relay\nend\n"),
        ("kernel.f90", &kernel("outer")),
    ]);
    let compile = |source: &str| {
        space.fortmod(&format!(
            "compile -- flang-22 {OFFLOAD} -fhermetic-module-files -c {source}"
        ))
    };
    compile("width.F90").ok();
    space
        .sh("flang-22 -fhermetic-module-files -c relay.f90 outer.f90 && rm relay.mod")
        .ok();
    compile("kernel.f90")
        .exits(1)
        .says("host values of module `width`");
    compile("relay.f90 outer.f90 kernel.f90").ok();
    assert!(
        space
            .device_ir("kernel.o", "gfx90a")
            .contains("store i32 6464")
    );
}

#[test]
fn check_lists_the_installed_modules_that_device_code_reads_from_the_host() {
    let space = Space::with(&[
        (
            "../installed.f90",
            &["direct", "passed_on", "host_side"]
                .map(|name| constant(name, &format!("in_{name}"), 1))
                .concat(),
        ),
        ("../width.F90", WIDTH),
        ("relay.f90", "module relay\nuse passed_on\nend\n"),
        ("kernel.f90", &kernel("width\nuse direct\nuse relay")),
        ("report.f90", "subroutine report\nuse host_side\nend\n"),
    ]);
    space.sh(&format!("mkdir ../lib && cd ../lib && flang-22 -c ../installed.f90 && fortmod compile -- flang-22 {OFFLOAD} -c ../width.F90")).ok();
    let report = space
        .fortmod(&format!(
            "check --format json --compiler flang-22 -- {OFFLOAD} -I../lib"
        ))
        .ok()
        .json();
    let findings = report["findings"].as_array().unwrap();
    let listed: Vec<_> = findings
        .iter()
        .map(|finding| {
            (
                finding["kind"].as_str().unwrap(),
                finding["module"].as_str().unwrap(),
            )
        })
        .collect();
    assert_eq!(
        listed,
        [
            ("host-module-on-device", "direct"),
            ("host-module-on-device", "passed_on")
        ]
    );
    space
        .fortmod("check --compiler flang-22 -- -I../lib")
        .ok()
        .lacks("installed module");
}

#[test]
fn rejected_offload_flags_are_reported_without_colours() {
    let space = Space::with(&[("width.F90", WIDTH)]);
    space
        .fortmod("compile -- flang-22 -fopenmp --offload-arch=gfx90a --rocm-path=. -c width.F90")
        .exits(2)
        .says("ROCm")
        .lacks("[0m");
}
