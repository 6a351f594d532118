//! Input past the stated limits, and files that are no source, get an error that says why.

mod common;

use fortmod_scanner::{Diagnostic, Family, source::SourceScan};
use std::{fs, os::unix::fs::symlink, path::Path, process::Command, sync::Arc};

fn scan_in(family: Family, folder: &Path) -> Result<Arc<SourceScan>, Diagnostic> {
    let scanner = common::scanner(family, folder, &[]);
    scanner
        .scan(&folder.join("m.F90"))
        .map(|scans| scans[0].clone())
}

/// Both families must refuse `m.F90` with a message that holds `expected`, and offer help.
fn refuses(expected: &str, set_up: impl Fn(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    set_up(folder.path());
    for family in common::BOTH {
        let fault = scan_in(family, folder.path()).unwrap_err();
        let text = fault
            .to_string()
            .replace(&format!("{}/", folder.path().display()), "");
        assert!(
            text.contains(expected) && fault.help.is_some(),
            "{family:?}: {text}"
        );
    }
}

fn refuses_text(expected: &str, text: impl AsRef<[u8]>) {
    refuses(expected, |folder| {
        fs::write(folder.join("m.F90"), &text).unwrap()
    });
}

#[test]
fn an_include_loop_is_shown_whole() {
    for line in ["include", "#include"] {
        refuses(
            "include loop: a.h -> b.h -> a.h\n  --> a.h:1\n  --> b.h:2",
            |folder| {
                fs::write(folder.join("m.F90"), format!("{line} \"a.h\"")).unwrap();
                fs::write(
                    folder.join("a.h"),
                    format!("{line} \"b.h\"\n{line} \"b.h\""),
                )
                .unwrap();
                fs::write(folder.join("b.h"), format!("\n{line} \"./a.h\"")).unwrap();
            },
        );
    }
    refuses_text("include loop: m.F90 -> m.F90", "include 'm.F90'");
}

fn write_chain(folder: &Path, length: usize, copies: usize) {
    fs::write(folder.join("m.F90"), "#include \"1.h\"").unwrap();
    for index in 1..length {
        let line = format!("#include \"{}.h\"\n", index + 1);
        fs::write(folder.join(format!("{index}.h")), line.repeat(copies)).unwrap();
    }
    fs::write(folder.join(format!("{length}.h")), "").unwrap();
}

#[test]
fn includes_have_limits() {
    refuses("includes nest past the limit of 200", |folder| {
        write_chain(folder, 201, 1)
    });
    refuses("limit of 100000 includes", |folder| {
        write_chain(folder, 60, 2)
    });
    let folder = tempfile::tempdir().unwrap();
    write_chain(folder.path(), 200, 1);
    assert_eq!(
        scan_in(Family::Gfortran, folder.path())
            .unwrap()
            .includes
            .len(),
        200
    );
}

#[test]
fn macro_expansion_has_limits() {
    let chain = |length, body: &str| {
        let define = |n: usize| {
            format!(
                "#define M{n} {}\n",
                body.replace('@', &format!("M{}", n + 1))
            )
        };
        (0..length).map(define).collect::<String>() + "use M0\n"
    };
    refuses_text("16 MiB for one line\n  --> m.F90:61", chain(60, "@ @"));
    refuses_text("1000 nested macros", chain(2000, "@"));
    let nested = format!(
        "#if {}1{}\n#endif",
        "(".repeat(100_000),
        ")".repeat(100_000)
    );
    refuses_text("#if expression nests past the limit of 500", nested);
}

#[test]
fn nested_macro_arguments_do_not_overflow_the_stack() {
    let folder = tempfile::tempdir().unwrap();
    let text = format!(
        "#define F(x) x\nuse {}m{}",
        "F(".repeat(300),
        ")".repeat(300)
    );
    fs::write(folder.path().join("m.F90"), text).unwrap();
    let fault = scan_in(Family::Flang, folder.path()).unwrap_err();
    assert!(
        fault.message.contains("200 nested macro arguments"),
        "{fault}"
    );
}

#[test]
fn all_limits_can_be_reached_at_once_on_a_small_stack() {
    let folder = tempfile::tempdir().unwrap();
    write_chain(folder.path(), 200, 1);
    let nest = |open: &str, depth| format!("{}1{}", open.repeat(depth), ")".repeat(depth));
    let (condition, call) = (nest("(", 240), nest("F(", 190));
    let text = format!("#define F(x) x\n#if {condition} + {call}\nuse deep\n#endif\n");
    fs::write(folder.path().join("200.h"), text).unwrap();
    let scanner = common::scanner(Family::Flang, folder.path(), &[]);
    let scan = move || scanner.scan(&folder.path().join("m.F90"));
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    let scans = thread.spawn(scan).unwrap().join().unwrap().unwrap();
    assert_eq!(scans[0].requires[0].name.to_string(), "deep");
}

#[test]
fn files_that_are_no_text_are_refused() {
    refuses_text("m.F90 is a binary file", b"\x7fELF\x02\x01\x01\0\0\0");
    refuses("larger than the limit of 256 MiB", |folder| {
        fs::File::create(folder.join("m.F90"))
            .unwrap()
            .set_len(1 << 30)
            .unwrap();
    });
    refuses("cannot read m.F90", |folder| {
        symlink("m.F90", folder.join("m.F90")).unwrap()
    });
    refuses("cannot read m.F90", |folder| {
        fs::create_dir(folder.join("m.F90")).unwrap()
    });
    refuses("cannot read m.F90", |_| {});
    refuses(
        "cannot read pipe: it is not a regular file\n  --> m.F90:2: included here",
        |folder| {
            fs::write(folder.join("m.F90"), "\ninclude 'pipe'").unwrap();
            assert!(
                Command::new("mkfifo")
                    .arg(folder.join("pipe"))
                    .status()
                    .unwrap()
                    .success()
            );
        },
    );
}

#[test]
fn gfortran_reads_utf16() {
    let text = "\u{feff}module m\r\nuse d1\r\nend\r\n";
    let bytes = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let comparison = common::oracle::compare(
        common::Compiler::of(Family::Gfortran),
        &vec![("m.f90".into(), bytes)],
        &[],
    );
    assert_eq!(comparison.fault(), None);
}
