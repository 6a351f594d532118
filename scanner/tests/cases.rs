//! Every expectation in `tests/fixtures/cases`: what each compiler really opened and wrote.

mod common;

use common::{
    Compiler,
    oracle::{Files, compare},
};
use fortmod_scanner::Family;
use rayon::prelude::*;
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

#[derive(Debug, PartialEq, Deserialize)]
struct Expectation {
    requires: BTreeSet<String>,
    includes: BTreeSet<String>,
    artifacts: BTreeSet<String>,
}

const FAMILIES: [Family; 3] = [Family::Gfortran, Family::Flang, Family::Ifx];

/// The file `flags.PROGRAM` stands in for `flags`, where a compiler spells them differently.
fn flags_of(family: Family, folder: &Path) -> String {
    fs::read_to_string(folder.join(format!("flags.{}", Compiler::of(family).program)))
        .or_else(|_| fs::read_to_string(folder.join("flags")))
        .unwrap_or_default()
}

fn predict(family: Family, folder: &Path) -> Expectation {
    let flags = flags_of(family, folder);
    let scanner = common::scanner(
        family,
        folder,
        &flags.split_whitespace().collect::<Vec<_>>(),
    );
    let mut files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let source = files
        .find(|path| path.file_stem().unwrap() == "case")
        .unwrap();
    let mut known = common::Known::default();
    known.artifacts(family, &scanner, &folder.with_file_name("deps.f90"));
    let scan = &scanner.scan(&source).unwrap()[0];
    let requires = scan.requires.iter().map(|required| &required.name);
    let includes = scan
        .includes
        .iter()
        .map(|path| path.strip_prefix(folder).unwrap());
    Expectation {
        requires: (requires.filter(|name| !scanner.is_intrinsic(name, 0)))
            .map(ToString::to_string)
            .collect(),
        includes: includes.map(|path| path.display().to_string()).collect(),
        artifacts: known.artifacts(family, &scanner, &source),
    }
}

/// The folder of the cases, and their expectations by case and compiler.
fn expectations() -> (PathBuf, BTreeMap<String, BTreeMap<String, Expectation>>) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("tests/fixtures/cases");
    let json = fs::read(cases.join("expected.json")).unwrap();
    (cases, serde_json::from_slice(&json).unwrap())
}

#[test]
fn every_expectation_holds() {
    let (cases, expected) = expectations();
    let mut checked = 0;
    for (case, by_compiler) in &expected {
        for family in FAMILIES {
            // Where the compiler rejects the case, the scan only has to finish.
            let predicted = predict(family, &cases.join(case));
            if let Some(expectation) = by_compiler.get(Compiler::of(family).program) {
                assert_eq!(&predicted, expectation, "{case} with {family:?}");
                checked += 1;
            }
        }
    }
    assert_eq!(checked, expected.values().map(BTreeMap::len).sum::<usize>());
}

fn files_under(root: &Path, folder: &Path) -> Files {
    let read = |path: PathBuf| match path.is_dir() {
        true => files_under(root, &path),
        false => {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            vec![(name, fs::read(&path).unwrap())]
        }
    };
    fs::read_dir(folder)
        .unwrap()
        .flat_map(|entry| read(entry.unwrap().path()))
        .collect()
}

#[test]
fn the_other_versions_and_ifx_read_and_write_what_the_scan_says() {
    /// The cases that a version rejects although the usual one of its family accepts them.
    const REJECTED: &[(&str, &str)] = &[("omp-sentinel-simd", "flang-new-19")];
    let (cases, expected) = expectations();
    let faults_of = |(case, by_compiler): (&String, &BTreeMap<String, Expectation>)| {
        let folder = cases.join(case);
        let mut files = files_under(&folder, &folder);
        files.sort_by_key(|(name, _)| !name.starts_with("case."));
        files.push((
            "before.f90".into(),
            fs::read(cases.join("deps.f90")).unwrap(),
        ));
        let accepts = |family: &Family| by_compiler.contains_key(Compiler::of(*family).program);
        (FAMILIES.into_iter().filter(accepts))
            .flat_map(|family| Compiler::versions(family).skip(usize::from(family != Family::Ifx)))
            .filter(|compiler| !REJECTED.contains(&(case.as_str(), compiler.program)))
            .filter_map(|compiler| {
                let flags = flags_of(compiler.family, &folder);
                let flags: Vec<_> = flags.split_whitespace().collect();
                let fault = compare(compiler, &files, &flags).fault()?;
                Some(format!("* {case} [{}]: {fault}", compiler.program))
            })
            .collect::<Vec<_>>()
    };
    let faults: Vec<String> = expected.par_iter().flat_map(faults_of).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
