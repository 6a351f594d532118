//! Runs the front end alone, and takes a digest of all that it would hand to the code generator.
//! Two compiles with the same flags and the same fingerprint give the same object.

mod bitcode;
mod gimple;
mod hlfir;

use crate::{
    listing::Listing,
    plan::Plan,
    workspace::{Modules, Workspace},
};
use fortmod_scanner::{Digest, Result, toolchain::family::compiling::Intermediate};

pub struct Fingerprinted {
    pub fingerprint: Digest,
    /// The same run writes the modules.
    pub modules: Modules,
}

/// None if the front end fails or has a report to print. A real compile then speaks for it.
pub fn take(
    plan: &Plan,
    workspace: &Workspace,
    listing: &Listing,
) -> Result<Option<Fingerprinted>> {
    let mut taken = match plan.compiling().fingerprint {
        Some(Intermediate::Gimple) => gimple::take(plan, workspace, listing)?,
        Some(Intermediate::Hlfir) => hlfir::take(plan, workspace, listing)?,
        Some(Intermediate::Bitcode) => bitcode::take(plan, workspace, listing)?,
        None => None,
    };
    // Lets the tests show that they catch a fingerprint which overlooks code.
    if cfg!(debug_assertions) && std::env::var_os("FORTMOD_TEST_WRONG_PRUNING").is_some() {
        taken
            .iter_mut()
            .for_each(|taken| taken.fingerprint = Digest::of(b""));
    }
    tracing::debug!(
        "fingerprint: {:?}",
        taken.as_ref().map(|taken| taken.fingerprint)
    );
    Ok(taken)
}
