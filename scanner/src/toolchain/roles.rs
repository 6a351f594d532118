//! Which stage of a build a compiler argument is meant for.

use crate::toolchain::{args::Argument, family::Syntax};

/// With these no compiler gets as far as reading modules. Each family has more.
const NO_ANALYSIS: &[&str] = &["-E", "-###", "--version", "--help"];

/// The starts of the flags of flang and gfortran that choose devices or their libraries.
const OFFLOAD: &[&str] = &[
    "--offload-",
    "-fopenmp-targets",
    "-nogpulib",
    "--no-offloadlib",
    "-fopenmp-force-usm",
    "--rocm-",
    "--cuda-path",
    "-foffload",
];

impl Argument {
    fn starts_with_any(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.option.starts_with(start))
    }

    fn syntax(&self) -> &'static Syntax {
        &self.family.conventions().syntax
    }

    /// The option with its value joined to it, so that Cray's `-h omp` reads as `-homp`.
    fn joined(&self) -> String {
        [&self.option, self.text().unwrap_or_default()].concat()
    }

    /// The language that `-x` names. For Intel that flag names a processor, for Cray directives.
    pub fn language(&self) -> Option<&str> {
        (self.option == "-x" && self.syntax().is_like_gcc).then(|| self.text().unwrap_or("none"))
    }

    /// Whether it makes the compiler only preprocess, or answer a question.
    pub fn stops_before_analysis(&self) -> bool {
        let mut flags = NO_ANALYSIS.iter().chain(self.syntax().no_analysis_flags);
        let joined = self.joined();
        self.input().is_none() && flags.any(|flag| *flag == joined)
    }

    pub fn stops_after_analysis(&self) -> bool {
        [
            Some("-fsyntax-only"),
            self.family.conventions().syntax_only_flag,
        ]
        .contains(&Some(&self.option))
    }

    /// Inputs count: beside a source they are objects and libraries.
    pub fn is_for_linker(&self) -> bool {
        match self.option.as_str() {
            "" | "-l" | "-L" | "-rpath" | "-rdynamic" | "-shared" | "-pie" | "-no-pie"
            | "-framework" | "-nostdlib" | "-xldarg" => true,
            // Intel's and NAG's `-u` is `implicit none`, and Cray's `-s real64` sets a size.
            "-T" | "-u" | "-z" => self.value.is_some(),
            "-s" => self.value.is_none(),
            _ => self.starts_with_any(&[
                "-Wl,",
                "-Xlinker",
                "-Xoffload-linker",
                "-static",
                "-shared-",
                "-fuse-ld",
            ]),
        }
    }

    /// flang warns about these when it only links.
    pub fn is_for_source_text(&self) -> bool {
        ["-I", "-D", "-U", "-cpp", "-nocpp"].contains(&self.option.as_str())
            || self.language().is_some()
            || self.starts_with_any(&["-ffixed-", "-ffree-", "-fintrinsic-modules-path"])
    }

    pub fn selects_offload(&self) -> bool {
        self.starts_with_any(OFFLOAD)
    }

    /// Whether an object compiled with it can only be linked with it.
    pub fn needs_runtime(&self) -> bool {
        let common = [
            "-fopenmp",
            "-fopenacc",
            "-fsanitize=",
            "--coverage",
            "-fprofile-",
            "-flto",
            "-pg",
            "-pthread",
        ];
        let joined = self.joined();
        // Cray's `-h` takes a list: `-h fp3,omp`.
        let mut spellings = vec![joined.clone()];
        if let Some(list) = joined.strip_prefix("-h") {
            spellings.extend(list.split(',').map(|item| format!("-h{item}")));
        }
        let is_own = |spelling: &String| {
            let mut rests = self
                .syntax()
                .runtime_flags
                .iter()
                .filter_map(|flag| spelling.strip_prefix(flag));
            rests.any(|rest| rest.is_empty() || rest.starts_with(['=', '-']))
        };
        self.selects_offload()
            || self.starts_with_any(&common)
            || (self.input().is_none() && spellings.iter().any(is_own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        CompilerArgs,
        Family::{self, *},
        words::split_gnu_words,
    };

    fn select(family: Family, line: &str, role: fn(&Argument) -> bool) -> std::ffi::OsString {
        let args = CompilerArgs::parse(family, &split_gnu_words(line), "/".as_ref()).unwrap();
        args.words_where(role).join(" ".as_ref())
    }

    #[test]
    fn one_spelling_has_another_role_in_each_family() {
        let linker = Argument::is_for_linker;
        assert_eq!(
            select(Gfortran, "-s -u name -O2 a.o", linker),
            "-s -u name a.o"
        );
        assert_eq!(select(Cray, "-s real64 -G 2 -lm", linker), "-lm");
        assert_eq!(select(Ifx, "-u -r8 -list -heap-arrays 10", linker), "");
        let stops = Argument::stops_before_analysis;
        assert_eq!(select(Gfortran, "-M -P -E", stops), "-M -E");
        assert_eq!(select(Cray, "-M 7 -e P", stops), "-e P");
        assert_eq!(
            select(Ifx, "-xHost -cpp", Argument::is_for_source_text),
            "-cpp"
        );
    }

    #[test]
    fn each_familys_openmp_flag_reaches_the_link() {
        let runtime = Argument::needs_runtime;
        assert_eq!(
            select(Ifx, "-mp1 -fiopenmp -qopenmp-stubs", runtime),
            "-fiopenmp -qopenmp-stubs"
        );
        assert_eq!(
            select(Nvfortran, "-mp=gpu -Mfree -acc", runtime),
            "-mp=gpu -acc"
        );
        assert_eq!(
            select(Cray, "-h noomp -h fp3,omp -hacc", runtime),
            "-h fp3,omp -hacc"
        );
        assert_eq!(select(Nag, "-openmp -o a.o", runtime), "-openmp");
    }
}
