//! A folder in which a test writes files, runs commands and looks at the outcome.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

pub const FORTMOD: &str = env!("CARGO_BIN_EXE_fortmod");
/// LLVM's folder comes second, as it has a `libgomp` of its own.
const LIBRARY_FOLDERS: &str = "/usr/lib/x86_64-linux-gnu:/usr/lib/llvm-22/lib";
pub const GFX90A: &str = "amdgcn-amd-amdhsa-gfx90a";
/// Compiles and links for gfx90a without its libraries. Target regions then run on the host.
pub const GFX90A_FLAGS: &str = "-fopenmp --offload-arch=gfx90a -nogpulib -Xoffload-linker --unresolved-symbols=ignore-all -fuse-ld=lld";
/// The options and flags of a gfortran, a flang and an offload build.
pub const TOOLCHAINS: [&str; 3] = [
    "--compiler gfortran",
    "--compiler flang-22 -- -fuse-ld=lld",
    "--compiler flang-22 -- -fopenmp --offload-arch=gfx90a -nogpulib -Xoffload-linker --unresolved-symbols=ignore-all -fuse-ld=lld",
];

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .canonicalize()
        .unwrap()
}

/// Tests share what fortmod has found out about compilers, but no results: a clean build has to compile.
/// So a file stands where the entries would go. Tests of the default cache name a home of their own.
fn shared_cache_home() -> &'static str {
    static BLOCKED: std::sync::Once = std::sync::Once::new();
    const HOME: &str = env!("CARGO_TARGET_TMPDIR");
    BLOCKED.call_once(|| {
        let entries = Path::new(HOME).join("fortmod/fortmod-v1");
        drop(fs::remove_dir_all(&entries));
        fs::create_dir_all(entries.parent().unwrap()).unwrap();
        fs::write(entries, "").unwrap();
    });
    HOME
}

pub struct Space {
    pub root: PathBuf,
    library_folders: &'static str,
    _folder: tempfile::TempDir,
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    /// Standard output, then standard error.
    pub output: String,
    command: String,
}

impl Space {
    pub fn new() -> Self {
        Self::named("project")
    }

    pub fn named(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(&root).unwrap();
        Self {
            root,
            library_folders: LIBRARY_FOLDERS,
            _folder: folder,
        }
    }

    /// The system's libraries would hide those that ifx's offloading needs, in links and in programs.
    pub fn for_ifx(self) -> Self {
        Self {
            library_folders: "",
            ..self
        }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let space = Self::new();
        files
            .iter()
            .for_each(|(path, text)| space.write(path, text));
        space
    }

    /// A copy of a folder of the repository.
    pub fn from(folder: &str) -> Self {
        let space = Self::new();
        space.copy_from(folder, ".");
        space
    }

    pub fn copy_from(&self, folder: &str, to: &str) {
        self.sh(&format!("mkdir -p {to} && tar -C \"$REPOSITORY/{folder}\" --exclude=./build --exclude=./target -cf - . | tar -C {to} -xmf -")).ok();
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(
            &fs::read(self.path(path)).unwrap_or_else(|e| panic!("{path}: {e}")),
        )
        .into()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.tick();
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old:?}");
        self.write(path, text.replace(old, new));
    }

    pub fn remove(&self, path: &str) {
        self.tick();
        fs::remove_file(self.path(path)).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        // Written by a child: a file that any thread here has open for writing cannot be run.
        self.write(&format!("{path}.text"), format!("#!/bin/bash\n{body}\n"));
        self.sh(&format!("cp '{path}.text' '{path}' && rm '{path}.text'"))
            .ok();
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn modified(&self, path: &str) -> SystemTime {
        self.path(path).metadata().unwrap().modified().unwrap()
    }

    /// Waits until the file system's clock moves on, so that what comes next counts as newer.
    pub fn tick(&self) {
        let now = || {
            tempfile::tempfile_in(self.root.parent().unwrap())
                .unwrap()
                .metadata()
                .unwrap()
                .modified()
                .unwrap()
        };
        let start = SystemTime::now();
        while now() <= start {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// A shell command in the root, with `fortmod` on PATH and none of the caller's settings.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        command
            .args(["-o", "pipefail", "-c", line])
            .current_dir(&self.root);
        for (name, _) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let steers = [
                "FC",
                "CC",
                "AR",
                "NINJA",
                "NINJA_STATUS",
                "LDLIBS",
                "NO_COLOR",
                "CLICOLOR_FORCE",
            ]
            .contains(&&*name);
            if steers
                || name.starts_with("FORTMOD_")
                || name.starts_with("FPM_")
                || name.ends_with("FLAGS")
            {
                command.env_remove(&*name);
            }
        }
        let path = format!(
            "{}:{}",
            Path::new(FORTMOD).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command.env("PATH", path).env("REPOSITORY", repository());
        // LFortran would link with a `clang` that has no version in its name.
        command.env("LFORTRAN_LINKER", "gcc");
        command
            .env("XDG_CACHE_HOME", shared_cache_home())
            .env("XDG_DATA_HOME", self.root.with_file_name("data"))
            .env("LD_LIBRARY_PATH", self.library_folders);
        command
    }

    pub fn sh(&self, line: &str) -> Run {
        self.tick();
        let output = self.command(line).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let all = format!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
        assert!(!all.contains("panicked at"), "{line}\n{all}");
        Run {
            status: output.status.code().unwrap_or(-1),
            stdout,
            output: all,
            command: line.into(),
        }
    }

    pub fn fortmod(&self, arguments: &str) -> Run {
        self.sh(&format!("fortmod {arguments}"))
    }

    /// Plain Ninja, in `build`.
    pub fn ninja(&self) -> Run {
        self.sh("ninja -C build")
    }

    /// What a command that has to succeed prints, trimmed.
    pub fn output(&self, line: &str) -> String {
        self.sh(line).ok().stdout.trim().into()
    }

    /// The module files under `folder`, relative to it.
    pub fn modules(&self, folder: &str) -> BTreeSet<String> {
        let find = "find . -type f \\( -name '*.mod' -o -name '*.smod' -o -name '*.modbundle' \\) -printf '%P\\n'";
        self.output(&format!("cd '{folder}' && {find}"))
            .lines()
            .map(String::from)
            .collect()
    }

    /// The flags that make the CPU a real offload device. Builds the object that they name.
    /// GNU ld takes four times as long as lld over such a link, so only the examples use it.
    pub fn cpu_device_flags(&self) -> String {
        let entry = self.root.parent().unwrap().join("device_entry.o");
        self.sh(&format!(
            "cc -fPIC -c \"$REPOSITORY/examples/lanes/device_entry.c\" -o {}",
            entry.display()
        ))
        .ok();
        format!(
            "-fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -Xoffload-linker {} -fuse-ld=lld",
            entry.display()
        )
    }

    /// Runs a program whose target regions must really be offloaded.
    pub fn offloaded_output(&self, program: &str) -> String {
        self.output(&format!("OMP_TARGET_OFFLOAD=mandatory {program}"))
    }

    /// The IR of a fat object's image for an AMD architecture.
    pub fn device_ir(&self, object: &str, arch: &str) -> String {
        self.unpack_image(object, arch);
        self.output("llvm-dis-22 ../image -o -")
    }

    /// Leaves the image for `arch` in `../image`.
    pub fn unpack_image(&self, object: &str, arch: &str) {
        self.sh(&format!(
            "rm -f ../image && llvm-objcopy-22 --dump-section .llvm.offloading=../images '{object}' ../stripped && \
             /usr/lib/llvm-22/bin/llvm-offload-binary ../images --image=file=../image,arch={arch}"
        ))
        .ok();
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.command, self.output);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.output.contains(text),
            "{}\nshould say {text:?}:\n{}",
            self.command,
            self.output
        );
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(
            !self.output.contains(text),
            "{}\nshould not say {text:?}:\n{}",
            self.command,
            self.output
        );
        self
    }

    /// The build succeeded, and ran the compile step for exactly these sources.
    #[track_caller]
    pub fn compiled(self, sources: &[&str]) -> Self {
        let lines = self.output.lines().filter(|line| line.starts_with('['));
        let found: BTreeSet<_> = lines
            .filter_map(|line| Some(line.split_once("] Fortran ")?.1))
            .collect();
        assert_eq!(
            found,
            sources.iter().copied().collect(),
            "{}\n{}",
            self.command,
            self.output
        );
        self.ok()
    }

    #[track_caller]
    pub fn did_nothing(self) -> Self {
        self.ok().says("no work to do").lacks("] ")
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|e| panic!("{e}\n{}", self.output))
    }
}

pub fn set<const N: usize>(names: [&str; N]) -> BTreeSet<String> {
    names.map(String::from).into()
}

/// A module with one integer constant.
pub fn constant(module: &str, name: &str, value: impl std::fmt::Display) -> String {
    format!("module {module}\n  integer, parameter :: {name} = {value}\nend module\n")
}

/// A main program that uses `module` and prints the integer `expression`.
pub fn printing(module: &str, expression: &str) -> String {
    format!("program main\n  use {module}\n  print '(i0)', {expression}\nend program\n")
}
