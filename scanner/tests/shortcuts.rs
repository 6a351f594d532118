//! Skipping lines never changes a scan, whatever the text: random fragments need not be Fortran.
//!
//! `FORTMOD_SHORTCUT_ROUNDS` sets how many texts are tried.

mod common;

use fortmod_scanner::Family;
use std::path::Path;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n", "\n", "\n", "\n", "\n", "\n", "\n      ", "\n     &", " ", " ", "\t", "&", "&\n", "&\n&", ";",
    "!", "! c\n", "!$ ", "!$omp ", "'", "\"", "(", "(", ")", ")", ",", "/*", "*/", "\\", "10 ", "2h'; ", "x", "x = 1",
    "use ", "us", "e ", "a", "b", "\nuse c\n", "use d", "end", "en", "d", "end do", "\nend\n", "entry e",
    "\ncontains\n", "\nsubroutine s(p)\n", "\ninterface\n", "\nend interface\n", "include 'i.h'", "procedure",
    "inc", "lude ", "'i.h'", "\n!dir$ if (A == 1)\n", "\n!ms$ else\n", "\n!dec$ endif\n", "\n!dir$ freeform\n",
    "\ntype t\n", "type(t) ", "real ", "p(f(1))", "private ", "\n#if 0\n", "\n#ifdef A\n", "\n#else\n", "\n#endif\n",
    "A", "B", "F", "F(", "G(", "lower", "__COUNTER__", "                                                            ",
];

#[rustfmt::skip]
const DEFINITIONS: &[&str] = &[
    "A use g", "A", "A 1; use h", "A &", "A F", "A F(", "A !", "A end", "B subroutine", "B '", "B d", "B f(1)",
    "F(v)", "F(v) v", "F(v) G", "G(v, w) w", "G(v) use v", "lower use i", "x use",
];

fn text(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text = String::from(["      module m\n", "      subroutine m\n"][rng.usize(..2)]);
    for index in 0..rng.usize(1..60) {
        if rng.usize(..if index < 3 { 2 } else { 40 }) == 0 {
            text += &format!(
                "\n#define {}\n",
                DEFINITIONS[rng.usize(..DEFINITIONS.len())]
            );
        }
        text += PIECES[rng.usize(..PIECES.len())];
    }
    text
}

#[test]
fn a_scan_with_shortcuts_equals_one_without() {
    let rounds =
        std::env::var("FORTMOD_SHORTCUT_ROUNDS").map_or(5000, |count| count.parse().unwrap());
    let root = Path::new("/nowhere");
    for (family, flag) in [
        (Family::Gfortran, "-fopenmp"),
        (Family::Gfortran, "-fdec-include"),
        (Family::Flang, "-fopenmp"),
        (Family::Ifx, "-fopenmp"),
    ] {
        let scanner = || {
            common::scanner_for(
                family,
                vec![common::documented_facts(family)],
                root,
                &[flag],
            )
        };
        let (quick, thorough) = (scanner(), scanner().without_shortcuts());
        for seed in 0..rounds {
            let (text, name) = (
                text(seed),
                ["m.F90", "m.f90", "m.F90", "m.F"][seed as usize % 4],
            );
            let (source, bytes) = (root.join(name), text.as_bytes());
            let [found, expected] = [&quick, &thorough].map(|scanner| {
                (
                    scanner.scan_bytes(&source, bytes),
                    scanner.exports_of_bytes(&source, bytes),
                )
            });
            assert!(
                expected.0.is_err() || found == expected,
                "{family:?}, seed {seed}, {name}:\n{text}\n{found:?}\n{expected:?}"
            );
        }
    }
}
