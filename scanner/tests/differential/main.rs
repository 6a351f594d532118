//! Seeded generated sources, compiled by the real compilers and compared with their scans.
//!
//! `FORTMOD_DIFFERENTIAL_SEEDS=FIRST..END` chooses other seeds, or more.

#[path = "../common/mod.rs"]
mod common;
mod generator;
mod layout;

use fortmod_scanner::Family;
use rayon::prelude::*;
use std::ops::Range;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("FORTMOD_DIFFERENTIAL_SEEDS") else {
        return 0..200;
    };
    let (first, end) = text
        .split_once("..")
        .expect("seeds are given as FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn check(family: Family) {
    let fault = |seed| {
        let (files, flags) = generator::generate(family, seed);
        let fault =
            common::oracle::compare(common::Compiler::of(family), &files, &flags).fault()?;
        let show = |(name, bytes): &(String, Vec<u8>)| {
            format!("--- {name}\n{}", String::from_utf8_lossy(bytes))
        };
        let listing: String = files.iter().map(show).collect();
        Some(format!(
            "* seed {seed}, {family:?} {flags:?}: {fault}\n{listing}"
        ))
    };
    assert!(!seeds().is_empty());
    let mut faults: Vec<String> = seeds().into_par_iter().filter_map(fault).collect();
    faults.sort_by_key(String::len);
    let heads = faults.iter().filter_map(|fault| fault.lines().next());
    heads.for_each(|head| println!("{head}"));
    let shortest = faults[..faults.len().min(3)].join("\n");
    assert!(
        faults.is_empty(),
        "{} sources differ, such as:\n{shortest}",
        faults.len()
    );
}

#[test]
fn scans_agree_with_gfortran() {
    check(Family::Gfortran);
}

#[test]
fn scans_agree_with_flang() {
    check(Family::Flang);
}

#[test]
fn scans_agree_with_ifx() {
    check(Family::Ifx);
}
