//! Runs the real compilers, which are the oracle of these tests.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod oracle;

use fortmod_scanner::{
    CompilerArgs, Family, ModuleName, Target, TargetFacts, Toolchain,
    modules::smod::{SmodPredictor, SmodTriggers},
    source::Scanner,
};
use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{Arc, LazyLock, Mutex},
};

pub const BOTH: [Family; 2] = [Family::Gfortran, Family::Flang];

/// An installed compiler. `scripts/setup` puts each on PATH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compiler {
    pub family: Family,
    pub program: &'static str,
}

#[rustfmt::skip]
pub const COMPILERS: [Compiler; 7] = [
    Compiler { family: Family::Gfortran, program: "gfortran" },
    Compiler { family: Family::Gfortran, program: "gfortran-oldest" },
    Compiler { family: Family::Gfortran, program: "gfortran-newest" },
    Compiler { family: Family::Flang, program: "flang-22" },
    Compiler { family: Family::Flang, program: "flang-new-19" },
    Compiler { family: Family::Lfortran, program: "lfortran" },
    Compiler { family: Family::Ifx, program: "ifx" },
];

impl Compiler {
    pub fn versions(family: Family) -> impl Iterator<Item = Self> {
        COMPILERS
            .into_iter()
            .filter(move |compiler| compiler.family == family)
    }

    /// The version that a test takes unless it is about versions.
    pub fn of(family: Family) -> Self {
        Self::versions(family)
            .next()
            .expect("a compiler of this family is installed")
    }

    pub fn run(self, folder: &Path, args: &[&str]) -> Output {
        let output = Command::new(self.program)
            .args(args)
            .current_dir(folder)
            .output();
        output.unwrap_or_else(|cause| panic!("the tests need {}: {cause}", self.program))
    }

    pub fn scanner(self, folder: &Path, flags: &[&str]) -> Scanner {
        scanner_for(self.family, vec![host_facts(self, flags)], folder, flags)
    }
}

fn ask(compiler: Compiler, args: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("empty.F90"), "").unwrap();
    let output = compiler.run(folder.path(), args);
    assert!(output.status.success(), "{compiler:?} {args:?}: {output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// ifx's driver hands fpp the predefined macros, and its own folders.
fn ifx_facts(compiler: Compiler) -> TargetFacts {
    let listed = ask(compiler, &["-###", "-c", "empty.F90"]);
    let job = listed.lines().find(|line| line.contains("/fpp\""));
    let values = |option| {
        let words = job.unwrap().split('"');
        words.filter_map(move |word| word.strip_prefix(option))
    };
    let definition = |text: &str| {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        format!("{name} {value}")
    };
    TargetFacts {
        macros: values("-D").map(definition).collect(),
        system_include_folders: values("-I").skip(1).map(PathBuf::from).collect(),
        ..documented_facts(compiler.family)
    }
}

fn probe(compiler: Compiler, flags: &[&str]) -> TargetFacts {
    let mut facts = documented_facts(compiler.family);
    let (front_end, folder): (&[&str], PathBuf) = match compiler.family {
        Family::Gfortran => (
            &[],
            ask(compiler, &["-print-file-name=finclude"]).trim().into(),
        ),
        Family::Flang => {
            let version = ask(compiler, &["--version"]);
            let bin = version
                .lines()
                .find_map(|line| line.strip_prefix("InstalledDir: "));
            (
                &["-fc1"],
                Path::new(bin.unwrap()).with_file_name("include/flang"),
            )
        }
        Family::Ifx => return ifx_facts(compiler),
        _ => return facts,
    };
    let listed = ask(
        compiler,
        &[front_end, flags, &["-cpp", "-E", "-dM", "empty.F90"]].concat(),
    );
    let macros = listed
        .lines()
        .filter_map(|line| line.strip_prefix("#define "));
    facts.macros = macros.map(String::from).collect();
    facts.intrinsic_folders = vec![folder];
    facts
}

pub fn documented_facts(family: Family) -> TargetFacts {
    let macros = family.conventions().documented_macros.iter();
    TargetFacts {
        macros: macros.map(|text| text.to_string()).collect(),
        ..TargetFacts::new(Target::host("x86_64-pc-linux-gnu"))
    }
}

fn host_facts(compiler: Compiler, flags: &[&str]) -> TargetFacts {
    static KNOWN: LazyLock<Mutex<HashMap<String, TargetFacts>>> = LazyLock::new(Mutex::default);
    let mut flags = flags.to_vec();
    flags.retain(|flag| ["-fopenmp", "-fopenacc", "-undef"].contains(flag));
    let mut known = KNOWN.lock().unwrap();
    let entry = known.entry(format!("{compiler:?} {flags:?}"));
    entry.or_insert_with(|| probe(compiler, &flags)).clone()
}

pub fn scanner_for(
    family: Family,
    targets: Vec<TargetFacts>,
    folder: &Path,
    flags: &[&str],
) -> Scanner {
    let toolchain = Toolchain::new(family, targets);
    let words: Vec<String> = flags.iter().map(|flag| flag.to_string()).collect();
    Scanner::new(
        &toolchain,
        &CompilerArgs::parse(family, &words, folder).unwrap(),
    )
    .unwrap()
}

pub fn scanner(family: Family, folder: &Path, flags: &[&str]) -> Scanner {
    Compiler::of(family).scanner(folder, flags)
}

/// The modules that have been compiled so far.
#[derive(Default)]
pub struct Known {
    pub predictor: SmodPredictor,
    pub triggers: HashMap<ModuleName, Arc<SmodTriggers>>,
}

impl Known {
    /// The module files that the scan of `source` predicts. Its modules become known.
    pub fn artifacts(
        &mut self,
        family: Family,
        scanner: &Scanner,
        source: &Path,
    ) -> BTreeSet<String> {
        let (scans, exports) = (
            scanner.scan(source).unwrap(),
            scanner.exports(source).unwrap(),
        );
        let (naming, mut files) = (family.conventions().naming, BTreeSet::new());
        for (module, exports) in scans[0].provides.iter().zip(&exports) {
            files.insert(naming.module_file(&module.name));
            files.extend(naming.placeholder_file(&module.name));
            let imported = |name: &ModuleName| self.triggers.get(name).cloned();
            let triggers = self.predictor.of_module(module, imported, || Some(exports));
            if triggers.writes_smod {
                files.insert(naming.parent_file(&module.name));
            }
            self.triggers
                .insert(module.name.clone(), Arc::new(triggers));
        }
        files
    }
}
