//! What reaches dependent crates and the final link.

use super::{Crates, answer};

#[test]
fn cargo_passes_modules_and_libraries_down_a_chain_of_crates() {
    let crates = Crates::single(
        "chain_top",
        "[dependencies]\nchain_middle.path = 'middle'\n",
    );
    crates.edit(
        "src/main.rs",
        "unsafe extern",
        "use chain_middle as _;\nunsafe extern",
    );
    crates.package(
        "middle",
        "chain_middle",
        "links = 'middle'\n[dependencies]\nchain_base.path = '../base'\n",
    );
    crates.write("middle/src/lib.rs", "use chain_base as _;");
    crates.package("base", "chain_base", "links = 'base'\n");
    crates.write("base/src/lib.rs", "");
    let base = "module base\ninteger, parameter :: n = 1\ncontains\ninteger function f()\nf = 10\nend\nend\n";
    crates.write("base/src/base.f90", base);
    crates.write("middle/src/middle.f90", "module middle\nuse base\nend\n");
    crates.write("src/answer.f90", answer("middle\nuse base", "f() + n"));
    crates.prints("cargo run", "11");
    crates.edit("base/src/base.f90", "f = 10", "f = 20");
    crates.prints("cargo run", "21");
    crates.compiled(&["base.f90"]);
    crates.edit("base/src/base.f90", "n = 1", "n = 2");
    crates.prints("cargo run", "22");

    // The Fortran compiler links a shared library, with the other crates' archives.
    crates.edit(
        "Cargo.toml",
        "[workspace]",
        "[package.metadata.fortmod.library.top]\nkind = 'shared'\nsources = ['src']\n[workspace]",
    );
    crates.prints("FC=flang-22 cargo run", "22");
}

#[test]
fn cargo_links_openmp_outside_libraries_and_block_data() {
    let manifest = "[package.metadata.fortmod]\nflags = ['-fopenmp']\nlink-folders = ['outside']\nlink-libraries = ['more']\n";
    let crates = Crates::single("runtimes", manifest);
    let outside = |value| {
        let source = format!("int more_(void) {{ return {value}; }}");
        crates.sh(&format!("mkdir -p outside; cd outside; echo '{source}' | cc -fPIC -xc -c - -o more.o && ar rcs libmore.a more.o")).ok();
    };
    outside(100);
    crates.write(
        "src/data.f90",
        "block data\ncommon /c/ i\ndata i /20/\nend\n",
    );
    let uses = "omp_lib\ncommon /c/ i\ncharacter(9) :: text\nwrite (text, *, iostat=j) ''\ncall omp_set_num_threads(3)";
    crates.write(
        "src/answer.f90",
        answer(uses, "more() + i + omp_get_max_threads()"),
    );
    crates.prints("cargo run", "123");
    outside(200);
    crates.prints("cargo run", "223");
    crates.prints("FC=flang-22 cargo run", "223");
}

#[test]
fn cargo_offloads_from_a_shared_library_and_refuses_a_static_one() {
    let manifest = "[package.metadata.fortmod.library.lanes]\nsources = ['src']\n";
    let crates = Crates::single("offloaded", manifest);
    crates
        .sh("cp \"$REPOSITORY/examples/lanes/k.F90\" src")
        .ok();
    let region = "k\ninteger :: seen\n!$omp target map(from: seen)\nseen = lanes\n!$omp end target";
    crates.write("src/answer.f90", answer(region, "100 * lanes + seen"));
    let offload = format!(
        "FC=flang-22 FFLAGS='{}' FORTMOD_DEVICE_FLAGS=-U__x86_64__ OMP_TARGET_OFFLOAD=mandatory",
        crates.cpu_device_flags()
    );
    for (variables, cause) in [
        (&*offload, "code for an offload device"),
        ("FFLAGS=-fopenmp", "code for an offload device"),
        ("FFLAGS=-flto", "because of -flto"),
        ("FC=flang-22 FFLAGS=-flto", "because of -flto"),
    ] {
        let run = crates.cargo(&format!("{variables} cargo build")).exits(101);
        run.says(cause).says("kind = \"shared\"");
    }
    crates.edit("Cargo.toml", "sources", "kind = 'shared'\nsources");
    crates.prints(&format!("{offload} cargo run"), "864");
    crates.edit("src/k.F90", "= 64", "= 32");
    crates.prints(&format!("{offload} cargo run"), "832");
}

#[test]
fn cargo_offloads_with_ifx() {
    use crate::compilers::intel::{OFFLOAD, ON_DEVICE};
    let manifest = "[package.metadata.fortmod.library.lanes]\nkind = 'shared'\nsources = ['src']\n";
    let crates = Crates::single("intel", manifest);
    crates
        .sh("cp \"$REPOSITORY/examples/lanes/k.F90\" src")
        .ok();
    crates.write("src/between.f90", "module between\nuse k\nend\n");
    let region =
        "between\ninteger :: seen\n!$omp target map(from: seen)\nseen = lanes\n!$omp end target";
    crates.write("src/answer.f90", answer(region, "100 * lanes + seen"));
    let run = format!("unset LD_LIBRARY_PATH; FC=ifx FFLAGS='{OFFLOAD}' {ON_DEVICE} cargo run");
    crates.prints(&run, "864");
    crates.edit("src/k.F90", "= 64", "= 32");
    crates.prints(&run, "832");
}
