//! What a scan reports beyond the files that a compiler opens and writes.

mod common;

use common::{documented_facts, scanner_for};
use fortmod_scanner::{
    Family::{self, *},
    ModuleName,
    source::{Nature, SourceScan},
    toolchain::family::is_fortran_source,
};
use std::{fs, path::Path, sync::Arc};

fn scan(family: Family, name: &str, flags: &[&str], text: &str) -> Arc<SourceScan> {
    let root = Path::new("/nowhere");
    let scanner = scanner_for(family, vec![documented_facts(family)], root, flags);
    scanner
        .scan_bytes(&root.join(name), text.as_bytes())
        .unwrap()
        .remove(0)
}

fn required(scan: &SourceScan) -> Vec<&str> {
    scan.requires
        .iter()
        .map(|required| required.name.as_str())
        .collect()
}

#[test]
fn requirements_have_a_nature_and_the_place_of_their_first_use() {
    let text = "submodule (a:b) c\nuse x, only: y\nuse, intrinsic :: x\n\
                use &\n z, only:\nuse z\nuse, non_intrinsic :: a\nend";
    let scan = scan(Gfortran, "m.f90", &[], text);
    let found: Vec<_> = (scan.requires.iter())
        .map(|r| (r.name.as_str(), r.at.line, r.nature, r.as_parent))
        .collect();
    let expected = [
        ("a:b", 1, Nature::NonIntrinsic, true),
        ("a", 1, Nature::NonIntrinsic, true),
        ("x", 2, Nature::Unspecified, false),
        ("x", 3, Nature::Intrinsic, false),
        ("z", 4, Nature::Unspecified, false),
        ("a", 7, Nature::NonIntrinsic, false),
    ];
    assert_eq!(found, expected);
}

#[test]
fn own_modules_are_no_requirements() {
    let by_module = scan(Flang, "m.f90", &[], "module a\nend\nmodule b\nuse a\nend");
    assert!(by_module.uses_own_modules && by_module.requires.is_empty());
    let by_program = scan(Flang, "m.f90", &[], "module a\nend\nuse a\nend");
    assert!(by_program.uses_own_modules && by_program.requires.is_empty());
    assert_eq!(by_program.main_program.as_ref().unwrap().line, 3);
}

#[test]
fn a_fragment_is_no_main_program() {
    for fragment in [
        "use a\ninteger i",
        "do i = 1, 2\nend do\nif (a) then\nend if",
        "interface\nsubroutine s\nend\nend interface",
        "integer i\ncontains\nsubroutine s\nend",
        "integer i\nsubroutine s\nend",
        "i = 1\nend subroutine",
        "integer i\nend module",
        "module procedure s\ni = 1\nend procedure",
    ] {
        assert_eq!(
            scan(Gfortran, "m.f90", &[], fragment).main_program,
            None,
            "{fragment}"
        );
    }
}

#[test]
fn directives_are_noticed_without_preprocessing() {
    for family in common::BOTH {
        assert!(scan(family, "m.f90", &[], "#ifdef A\n#endif").has_directives);
        assert!(!scan(family, "m.f90", &[], "# 1 \"m.fypp\"\n! #if").has_directives);
    }
}

#[test]
fn scanning_goes_on_after_a_missing_include() {
    let scan = scan(
        Gfortran,
        "m.F90",
        &[],
        "#include \"a.h\"\ninclude 'b.h'\nuse c",
    );
    let missing: Vec<_> = scan
        .missing_includes
        .iter()
        .map(|m| (&*m.name, m.at.line))
        .collect();
    assert_eq!(
        (missing, required(&scan)),
        (vec![("a.h", 1), ("b.h", 2)], vec!["c"])
    );
}

#[test]
fn targets_share_a_scan_unless_their_macros_or_folders_change_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("gpu")).unwrap();
    fs::write(folder.path().join("gpu/a.h"), "use from_include").unwrap();
    let with = |flags: &[&str]| {
        let mut facts = documented_facts(Flang);
        facts.macros = vec!["ARCH cpu".into()];
        facts.flags = flags.iter().map(|flag| flag.into()).collect();
        facts
    };
    let targets = vec![
        with(&[]),
        with(&["-UARCH", "-DGPU"]),
        with(&["-Igpu"]),
        with(&["-fopenmp"]),
    ];
    let scanner = scanner_for(Flang, targets, folder.path(), &[]);
    for (text, expected) in [
        ("use a", ["a", "a", "a", "a"]),
        ("use ARCH", ["cpu", "arch", "cpu", "cpu"]),
        ("#ifdef GPU\nuse a\n#endif", ["", "a", "", ""]),
        ("#undef ARCH\nuse ARCH", ["arch", "arch", "arch", "arch"]),
        ("include 'a.h'", ["", "", "from_include", ""]),
        ("!$ use a", ["", "", "", "a"]),
    ] {
        let scans = scanner
            .scan_bytes(&folder.path().join("m.F90"), text.as_bytes())
            .unwrap();
        let found: Vec<_> = scans.iter().map(|scan| required(scan).concat()).collect();
        assert_eq!(found, expected, "{text}");
        assert!((1..4).all(|t| Arc::ptr_eq(&scans[0], &scans[t]) == (found[0] == found[t])));
    }
    assert_eq!(
        scanner.include_folders(),
        [folder.path(), &folder.path().join("gpu")]
    );
}

#[test]
fn intrinsic_modules_include_those_of_named_folders() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cublas.mod"), "").unwrap();
    for family in common::BOTH {
        let has = |flags: &[&str], name| {
            common::scanner(family, folder.path(), flags).is_intrinsic(&ModuleName::new(name), 0)
        };
        assert!(has(&[], "iso_c_binding") && has(&[], "omp_lib") && !has(&["-I."], "cublas"));
        assert!(has(&["-fintrinsic-modules-path", "."], "cublas"));
    }
}

#[test]
fn statements_are_joined_and_directives_are_among_them() {
    let folder = tempfile::tempdir().unwrap();
    let statements = |family, name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        let scanner = common::scanner(family, folder.path(), &["-fopenmp", "-DN=3"]);
        let found = scanner.statements(&folder.path().join(name), 0).unwrap();
        found
            .iter()
            .map(|s| format!("{} {}", s.at.line, s.text))
            .collect::<Vec<_>>()
    };
    let free =
        "10 X =  N + & ! c\n  1; Y = 'A  b'\n!$OMP declare &\n!$omp& target(N)\n!$acc x\n!$ z = 1";
    let fixed = "      X = N +\n     & 1\nC$OMP declare\nC$OMP& target\n      call S(2H'A)";
    for family in common::BOTH {
        let expected = [
            "1 x = 3 + 1",
            "1 y = 'A  b'",
            "3 !$omp declare target(3)",
            "6 z = 1",
        ];
        assert_eq!(statements(family, "m.F90", free), expected);
        let expected = ["1 x=3+1", "3 !$omp declaretarget", "5 calls(2h\"'A\")"];
        assert_eq!(statements(family, "m.F", fixed), expected);
    }
}

#[test]
fn the_documented_families_read_their_own_flags() {
    let text = format!(
        "#ifdef _OPENMP\n      use a\n#endif\n!$    use b\nd     use c\n{:71}de\n",
        "      use"
    );
    for (family, flags) in [
        (Nvfortran, "-Mpreprocess -mp=gpu -Mdlines -Mextend"),
        (Ifx, "-fpp -qopenmp -d-lines -extend-source 80"),
        (Cray, "-e dT -h omp -N 132"),
    ] {
        let flags: Vec<_> = flags.split(' ').collect();
        assert_eq!(
            required(&scan(family, "m.f", &flags, &text)),
            ["a", "b", "c", "de"]
        );
        assert_eq!(required(&scan(family, "m.F", &[], &text)), ["d"]);
    }
    let cuda = "#ifdef _CUDA\nuse a\n#endif\n!@cuf use b";
    assert_eq!(required(&scan(Nvfortran, "m.CUF", &[], cuda)), ["a", "b"]);
    let submodule = ModuleName::submodule("a", "b");
    assert_eq!(
        [Nvfortran, Ifx, Cray].map(|f| f.conventions().naming.module_file(&submodule)),
        ["a-b.mod", "a@b.smod", "A.B.smod"]
    );
}

#[test]
fn sources_are_known_by_their_extension() {
    let is_source = |name| is_fortran_source(Path::new(name));
    assert!(
        ["a.f", "a.F90", "a.f08", "a.cuf", "a.FPP"]
            .into_iter()
            .all(is_source)
    );
    assert!(!["a.inc", "a.h", "a.fypp", "f90"].into_iter().any(is_source));
}

#[test]
fn a_shared_header_is_read_with_the_macros_of_each_source() {
    let folder = tempfile::tempdir().unwrap();
    let header =
        "#include \"inner.h\"\n#ifdef A\n#define M a\n#elif defined GPU\n#define M gpu\n#endif";
    for (name, text) in [("a.h", header), ("inner.h", "! none"), ("code.h", "use M")] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for family in common::BOTH {
        let mut targets = vec![documented_facts(family); 2];
        targets[1].flags.push("-DGPU".into());
        let scanner = scanner_for(family, targets, folder.path(), &[]);
        let cases = [
            ("", ["m", "gpu"]),
            ("#define A", ["a", "a"]),
            ("#undef GPU", ["m", "m"]),
        ];
        for (before, expected) in cases.repeat(2) {
            let text = format!("{before}\n#include \"a.h\"\n#include \"code.h\"");
            let scans = scanner
                .scan_bytes(&folder.path().join("m.F90"), text.as_bytes())
                .unwrap();
            assert_eq!(
                [0, 1].map(|target| required(&scans[target]).concat()),
                expected
            );
            assert_eq!(
                scans[0].includes,
                ["a.h", "inner.h", "code.h"].map(|name| folder.path().join(name))
            );
        }
    }
}

#[test]
fn a_scan_lists_what_the_linker_will_see() {
    let text = "module m\ninterface\nsubroutine declared() bind(c)\nend\nend interface\ncontains\n\
        subroutine s() bind(c, name='In_Module')\nend\nend\n\
        subroutine Outer\nx = 1\nentry second\ncontains\nsubroutine inner\nend\nend";
    let found = scan(Gfortran, "m.f90", &[], text);
    let lines = |list: &[(String, fortmod_scanner::Location)]| {
        Vec::from_iter(list.iter().map(|(name, at)| format!("{name} {}", at.line)))
    };
    assert_eq!(lines(&found.external_procedures), ["outer 10", "second 12"]);
    assert_eq!(lines(&found.binding_labels), ["In_Module 7"]);
    for (text, is_fragment) in [
        (text, false),
        ("integer i", true),
        ("i = 1\nend", false),
        ("! none", false),
    ] {
        assert_eq!(
            scan(Gfortran, "m.f90", &[], text).is_fragment,
            is_fragment,
            "{text}"
        );
    }
}

#[test]
fn includes_in_branches_that_are_off_are_named() {
    for family in common::BOTH {
        let text = "#ifdef A\n#include \"a.h\"\n  include 'b.f90'\n#endif";
        let found = scan(family, "m.F90", &[], text);
        assert_eq!(found.inactive_includes, ["a.h", "b.f90"]);
        assert!(found.missing_includes.is_empty());
    }
}

#[test]
fn only_intel_selects_text_by_directives() {
    let free = "!DIR$ IF DEFINED (mpi)\nuse a\n  !dec$ elseif (LEVEL > 1)\nuse b\n\
        include 'absent.inc'\n!DIR$ ELSE\n!$ use c\n!DIR$ ENDIF\nuse d";
    let fixed = "cDEC$ IF DEFINED(MPI)\n      use a\n*DEC$ ELSE\n      use b\nCDEC$ END IF";
    for (name, flags, text, expected) in [
        ("m.f90", "-DMPI", free, "ad"),
        ("m.F90", "-DMPI", free, "ad"),
        ("m.f90", "-DLEVEL=2", free, "bd"),
        ("m.f90", "-qopenmp", free, "cd"),
        ("m.f", "-DMPI", fixed, "a"),
        ("m.f", "-O2", fixed, "b"),
    ] {
        let found = scan(Ifx, name, &[flags], text);
        assert_eq!(required(&found).concat(), expected, "{name} {flags}");
        assert_eq!(found.missing_includes.is_empty(), expected != "bd");
    }
    assert_eq!(required(&scan(Flang, "m.f90", &[], free)).concat(), "abd");
}

#[test]
fn a_macro_counts_as_used_only_where_it_changes_a_statement() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("m.f90");
    for family in common::BOTH {
        let scanner = common::scanner(family, folder.path(), &["-DN=3"]);
        for (text, is_used) in [
            ("x = N", true),
            ("x = __LINE__", true),
            ("x = n + NN", false),
            ("x = 'N' ! N and src/*.f90\ny = 1", false),
        ] {
            fs::write(&source, text).unwrap();
            assert_eq!(
                scanner.uses_macros(&source),
                Ok(is_used),
                "{family:?} {text}"
            );
        }
    }
}
