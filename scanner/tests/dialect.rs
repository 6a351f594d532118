//! Odd but legal sources, each compiled by the real compilers and compared with its scan.
//!
//! In `dialect/*.txt` a case starts with `=== SOURCE | COMPILERS | FLAGS | TITLE`, and each of its
//! other files with `--- PATH`. Every installed version of the families named must accept it,
//! but for those listed as `-PROGRAM`. `<TAB>`, `<CR>`, `<FF>`,
//! `<NUL>` and `<BOM>` stand for those bytes, and `<73>` for blanks up to that column.

mod common;

use common::{
    Compiler,
    oracle::{Files, compare},
};
use fortmod_scanner::Family;
use rayon::prelude::*;

struct Case<'a> {
    title: &'a str,
    compilers: Vec<Compiler>,
    flags: Vec<&'a str>,
    files: Files,
}

fn decode(line: &str) -> String {
    let bytes = [
        ("<TAB>", "\t"),
        ("<CR>", "\r"),
        ("<FF>", "\x0c"),
        ("<NUL>", "\0"),
    ];
    let mut line = bytes.iter().fold(line.to_string(), |line, (name, byte)| {
        line.replace(name, byte)
    });
    for column in [70, 71, 72, 73, 79, 80, 133] {
        if let Some((before, after)) = line.split_once(&format!("<{column}>")) {
            line = format!("{before:0$}{after}", column - 1);
        }
    }
    line.replace("<BOM>", "\u{feff}") + "\n"
}

fn parse(text: &str) -> Vec<Case<'_>> {
    let mut cases: Vec<Case> = Vec::new();
    for line in text.lines() {
        if let Some(head) = line.strip_prefix("=== ") {
            let fields: Vec<_> = head.split('|').map(str::trim).collect();
            let (rejecting, families): (Vec<_>, Vec<_>) = fields[1]
                .split_whitespace()
                .partition(|word| word.starts_with('-'));
            let versions = |name| Compiler::versions(Family::from_name(name).unwrap());
            let accepts =
                |compiler: &Compiler| rejecting.iter().all(|word| word[1..] != *compiler.program);
            cases.push(Case {
                title: fields[3],
                compilers: families
                    .into_iter()
                    .flat_map(versions)
                    .filter(accepts)
                    .collect(),
                flags: fields[2].split_whitespace().collect(),
                files: vec![(fields[0].into(), Vec::new())],
            });
            continue;
        }
        let files = &mut cases.last_mut().unwrap().files;
        match line.strip_prefix("--- ") {
            Some(path) => files.push((path.into(), Vec::new())),
            None => files.last_mut().unwrap().1.extend(decode(line).bytes()),
        }
    }
    cases
}

fn check(name: &str) {
    let path = format!("{}/tests/dialect/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let cases = parse(&text);
    assert!(cases.iter().all(|case| !case.compilers.is_empty()) && !cases.is_empty());
    let faults_of = |case: &Case| -> Vec<String> {
        let fault = |&compiler: &Compiler| {
            let fault = compare(compiler, &case.files, &case.flags).fault()?;
            Some(format!("* {} [{}]: {fault}", case.title, compiler.program))
        };
        case.compilers.iter().filter_map(fault).collect()
    };
    let faults: Vec<String> = cases.par_iter().flat_map(faults_of).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn flags_and_extensions() {
    check("flags");
}

#[test]
fn source_forms() {
    check("forms");
}

#[test]
fn conditionals_and_macros() {
    check("preprocessor");
}

#[test]
fn includes() {
    check("includes");
}

#[test]
fn program_units() {
    check("units");
}

#[test]
fn smod_files() {
    check("smod");
}

#[test]
fn lfortran() {
    check("lfortran");
}

#[test]
fn ifx() {
    check("ifx");
}
