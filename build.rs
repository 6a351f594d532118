//! A build starts fortmod several times for each source. Relocating a position-independent program
//! of this size would take a third of each run, so it is linked at a fixed address, as GCC is.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |name, wanted| var(name).is_ok_and(|list| list.split(',').any(|each| each == wanted));
    // For a static program the flag would undo `-static-pie` altogether.
    if has("CARGO_CFG_TARGET_OS", "linux")
        && has("CARGO_CFG_TARGET_ENV", "gnu")
        && !has("CARGO_CFG_TARGET_FEATURE", "crt-static")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
