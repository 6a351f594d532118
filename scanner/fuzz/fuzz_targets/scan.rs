//! Feeds bytes to the preprocessor and the statement reader, in each dialect and source form.
#![no_main]

use fortmod_scanner::{
    CompilerArgs, Family, Target, TargetFacts, Toolchain, modules::smod::SmodPredictor,
    source::Scanner,
};
use std::{path::Path, sync::LazyLock};

const FLAGS: [&str; 2] = [
    "",
    "-fopenmp -fopenacc -fbackslash -fdec-include -fd-lines-as-code -ffixed-line-length-none",
];

/// Per family and flags: a scanner for two targets, and one without shortcuts for the second.
static SCANNERS: LazyLock<Vec<[Scanner; 2]>> = LazyLock::new(|| {
    let families = [Family::Gfortran, Family::Flang, Family::Ifx];
    let pair = |family, flags| {
        [
            scanner(family, flags, &["A 1", "B a"]),
            scanner(family, flags, &["B a"]).without_shortcuts(),
        ]
    };
    (families.iter())
        .flat_map(|&family| FLAGS.map(|flags| pair(family, flags)))
        .collect()
});

/// Has one target for each of `macros`.
fn scanner(family: Family, flags: &str, macros: &[&str]) -> Scanner {
    let facts = |text: &&str| TargetFacts {
        macros: vec![text.to_string()],
        ..TargetFacts::new(Target::host("x86_64-pc-linux-gnu"))
    };
    let toolchain = Toolchain::new(family, macros.iter().map(facts).collect());
    let words: Vec<String> = flags.split_whitespace().map(String::from).collect();
    let args = CompilerArgs::parse(family, &words, Path::new("/nonexistent")).unwrap();
    Scanner::new(&toolchain, &args).unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, text)) = bytes.split_first() else {
        return;
    };
    // An absolute name would make an include read this machine's files.
    if text
        .windows(2)
        .any(|pair| matches!(pair, [b'"' | b'\'' | b'<', b'/']))
    {
        return;
    }
    let [both, second] = &SCANNERS[usize::from(choice / 4) % SCANNERS.len()];
    let name = ["m.F90", "m.F", "m.f90", "m.f"][usize::from(choice % 4)];
    let source = Path::new("/nonexistent").join(name);
    let Ok(scans) = both.scan_bytes(&source, text) else {
        return;
    };
    // Neither skipping statements nor reusing the first target's scan may change the answer.
    if let Ok(in_full) = second.scan_bytes(&source, text) {
        assert_eq!(in_full[0], scans[1]);
    }
    let exports = both.exports_of_bytes(&source, text).unwrap_or_default();
    for (module, exports) in scans[0].provides.iter().zip(&exports) {
        SmodPredictor::default().of_module(module, |_| None, || Some(exports));
    }
});
