//! fortmod-build, under the real Cargo.

mod incremental;
mod linking;

use crate::space::*;
use std::sync::Once;

/// Shared by all tests that run Cargo, and kept, so that the registry's crates compile once.
/// Packages that are built in it at one time need names of their own.
pub const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cargo");

/// Cargo's settings for that folder, as a shell command.
pub fn environment() -> String {
    // Most of the registry's crates have just been compiled for these tests.
    static SEED: Once = Once::new();
    SEED.call_once(|| {
        let built = "$(dirname \"$(command -v fortmod)\")";
        let copy = format!("cp -a \"{built}\"/{{.fingerprint,build,deps}} '{TARGET}/debug'");
        let seed = format!("[ -d '{TARGET}' ] || {{ mkdir -p '{TARGET}/debug' && {copy}; }}");
        Space::new().sh(&seed).ok();
    });
    format!(
        "export CARGO_TARGET_DIR='{TARGET}' CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 CARGO_TERM_COLOR=never"
    )
}

/// A workspace of crates with Fortran in them, and a compiler that logs what it is asked to compile.
struct Crates {
    space: Space,
}

impl std::ops::Deref for Crates {
    type Target = Space;
    fn deref(&self) -> &Space {
        &self.space
    }
}

impl Crates {
    fn new(space: Space) -> Self {
        space.sh("cp \"$REPOSITORY/Cargo.lock\" .").ok();
        let logging = "echo \"$*\" >>\"$(dirname \"$0\")/../log\"\nexec gfortran \"$@\"";
        space.script("../bin/fc", logging);
        Self { space }
    }

    /// One crate at the root. It prints what the Fortran function `answer` returns.
    fn single(name: &str, manifest: &str) -> Self {
        let crates = Self::new(Space::named("it's $ü (1)"));
        crates.program(".", name, &format!("{manifest}\n[workspace]\n"));
        crates
    }

    /// `manifest` continues the table `package`.
    fn package(&self, folder: &str, name: &str, manifest: &str) {
        let path = repository().join("integrations/cargo");
        self.write(
            &format!("{folder}/Cargo.toml"),
            format!("[build-dependencies]\nfortmod-build.path = {path:?}\n[package]\nname = '{name}'\nedition = '2024'\n{manifest}"),
        );
        self.write(
            &format!("{folder}/build.rs"),
            "fn main() { fortmod_build::build() }",
        );
    }

    fn program(&self, folder: &str, name: &str, manifest: &str) {
        self.package(folder, name, manifest);
        self.write(
            &format!("{folder}/src/main.rs"),
            "unsafe extern \"C\" { safe fn answer() -> i32; }\nfn main() { println!(\"{}\", answer()) }\n",
        );
    }

    /// `line` is a shell command, in which FC is the logging gfortran. Neither fortmod nor Ninja works.
    fn cargo(&self, line: &str) -> Run {
        let unusable = "for p in fortmod ninja; do ln -sf /bin/false ../bin/$p; done; PATH=$(realpath ../bin):$PATH";
        self.sh(&format!(
            "{}; {unusable}; : > ../log; export FC=fc CARGO_NET_OFFLINE=true; {line}",
            environment()
        ))
    }

    #[track_caller]
    fn prints(&self, line: &str, expected: &str) -> Run {
        let run = self.cargo(line).ok();
        assert_eq!(run.stdout.trim(), expected, "{}", run.output);
        run
    }

    /// The last command compiled exactly the Fortran files with these names.
    #[track_caller]
    fn compiled(&self, expected: &[&str]) {
        let log = self.read("../log");
        let sources = log
            .lines()
            .filter(|line| !line.contains("-###"))
            .filter_map(|line| {
                let source = line.split(" -c ").nth(1)?.split(" -").next()?;
                source.rsplit('/').next()
            });
        let (mut found, mut expected): (Vec<_>, _) = (sources.collect(), expected.to_vec());
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "{log}");
    }
}

/// The function that `Crates::program` calls.
fn answer(module: &str, expression: &str) -> String {
    format!("integer function answer() bind(c)\n  use {module}\n  answer = {expression}\nend\n")
}

#[test]
fn the_cargo_example_calls_fortran_across_two_crates() {
    let crates = Crates::new(Space::from("examples/cargo"));
    crates.edit("Cargo.toml", "../..", repository().to_str().unwrap());
    let expected = "pi = 3.14159\na third = 0.33333";
    crates.prints("cargo run", expected).lacks("warning");
    crates.compiled(&["precision.f90", "midpoint.f90", "circle.F90"]);
    crates.prints("cargo run", expected).lacks("Compiling");
    crates
        .prints("FC=flang-22 cargo run", expected)
        .lacks("warning");
    crates
        .prints("FC=flang-22 cargo run", expected)
        .lacks("Compiling");
}

#[test]
fn cargo_shows_faults_with_their_place_and_fix() {
    let crates = Crates::single("faults", "[package.metadata.fortmod]\nflags = []\n");
    crates.write("src/answer.f90", answer("nowhere", "1"));
    let fails = |line| crates.cargo(line).exits(101);
    fails("cargo build").says("`nowhere`").says("answer.f90:2");
    crates.write("src/answer.f90", answer("iso_c_binding", "1 +"));
    fails("cargo build")
        .says("src/answer.f90:3")
        .says("Error: Syntax error");
    fails("FC=no-such-fortran cargo build")
        .says("`no-such-fortran` was not found")
        .says("name a compiler in FC");
    crates.edit("Cargo.toml", "flags = []", "flags = '-O2'");
    fails("cargo build")
        .says("Cargo.toml:7")
        .says("a list in square brackets");
    crates.edit("Cargo.toml", "flags = '-O2'", "name = 'x'");
    fails("cargo build")
        .says("unknown key `name`")
        .says("Cargo.toml:7");

    crates.edit("Cargo.toml", "name = 'x'", "flags = ['-Wall']");
    crates.write(
        "src/answer.f90",
        answer("iso_c_binding\n  real :: idle", "1"),
    );
    crates
        .prints("cargo run", "1")
        .says("warning: faults@0.0.0: Warning: Unused variable");

    crates.write("dep/fpm.toml", "name = 'dep'\nbuild.lnk = 'm'\n");
    crates.edit(
        "Cargo.toml",
        "flags = ['-Wall']",
        "dependency.dep.path = 'dep'",
    );
    fails("cargo build").says("unknown key `lnk`");
    crates.write("fpm.toml", "name = 'p'\npreprocess.cpp.macros = 'WIDE'\n");
    crates.edit("Cargo.toml", "metadata.fortmod]", "metadata.other]");
    fails("cargo build").says("`preprocess` of fpm.toml would be lost");
}

#[test]
fn ifx_gives_a_crates_device_code_its_own_module() {
    use crate::compilers::intel::{OFFLOAD, ON_DEVICE};
    let crates = Crates::new(Space::new().for_ifx());
    crates.copy_from("examples/lanes", "src");
    crates.sh("rm src/*.c").ok();
    let manifest = "[package.metadata.fortmod]\nlibrary.ifx_lanes = { kind = 'shared', sources = ['src'] }\n[workspace]\n";
    crates.package(".", "ifx_lanes", manifest);
    crates.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn p_(); }\nfn main() { p_() }\n",
    );
    crates.edit("src/p.f90", "end program", "flush(6)\nend subroutine");
    crates.edit("src/p.f90", "program p", "subroutine p");
    let run = format!("FC=ifx FFLAGS='{OFFLOAD}' {ON_DEVICE} cargo run");
    crates.prints(&run, "host 8 device 64");
    crates.edit("src/k.F90", "= 64", "= 32");
    crates.prints(&run, "host 8 device 32");
}
