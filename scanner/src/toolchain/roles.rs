//! Which stage of a build a compiler argument is meant for.

use crate::toolchain::args::Argument;

impl Argument {
    fn starts_with_any(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.option.starts_with(start))
    }

    /// Inputs count: beside a source they are objects and libraries.
    pub fn is_for_linker(&self) -> bool {
        let named = [
            "",
            "-l",
            "-L",
            "-T",
            "-u",
            "-z",
            "-s",
            "-rpath",
            "-rdynamic",
            "-shared",
            "-pie",
            "-no-pie",
            "-framework",
            "-nostdlib",
        ];
        named.contains(&self.option.as_str())
            || self.starts_with_any(&[
                "-Wl,",
                "-Xlinker",
                "-Xoffload-linker",
                "-static",
                "-shared-",
                "-fuse-ld",
            ])
    }

    /// flang warns about these when it only links.
    pub fn is_for_source_text(&self) -> bool {
        ["-I", "-D", "-U", "-x", "-cpp", "-nocpp"].contains(&self.option.as_str())
            || self.starts_with_any(&["-ffixed-", "-ffree-", "-fintrinsic-modules-path"])
    }

    pub fn selects_offload(&self) -> bool {
        let flang = [
            "--offload-",
            "-fopenmp-targets",
            "-nogpulib",
            "--no-offloadlib",
            "-fopenmp-force-usm",
            "--rocm-",
            "--cuda-path",
        ];
        self.starts_with_any(&flang) || self.starts_with_any(&["-foffload"])
    }

    /// Whether an object compiled with it can only be linked with it.
    pub fn needs_runtime(&self) -> bool {
        let starts = [
            "-fopenmp",
            "-fopenacc",
            "-qopenmp",
            "-fsanitize=",
            "--coverage",
            "-fprofile-",
            "-flto",
            "-pg",
            "-pthread",
        ];
        self.selects_offload() || self.starts_with_any(&starts)
    }
}
