//! ifx's fingerprint: each target's LLVM bitcode, before any pass has run on it.

use super::Fingerprinted;
use crate::{intel, listing::Listing, plan::Plan, workspace::Workspace};
use fortmod_probe::jobs::intel::preprocesses;
use fortmod_scanner::{Digest, Result};

/// The driver has no `-emit-llvm`, but it hands these to every front end. The order of a value's
/// uses can change what the optimiser does.
const FLAGS: &str = "-Qoption,f,-emit-llvm-bc,-emit-llvm-uselists,-disable-llvm-passes";

pub fn take(
    plan: &Plan,
    workspace: &Workspace,
    listing: &Listing,
) -> Result<Option<Fingerprinted>> {
    // The bitcode would hold the random name of fpp's output, and never match.
    if preprocesses(&listing.jobs) {
        return Ok(None);
    }
    let bitcode = workspace.folder.join("unoptimised.bc");
    let mut args = workspace.args(plan)?;
    args.arguments.retain(|argument| argument.option != "-o");
    let args = args.followed_by(&[FLAGS, "-o"])?.followed_by(&[&bitcode])?;
    let products = intel::run_privately(plan, workspace, args, &[])?;
    if products.output.status != 0 || !products.output.stdout.is_empty() {
        return Ok(None);
    }
    Ok(Some(Fingerprinted {
        fingerprint: Digest::of_file(&bitcode)?,
        modules: products.modules,
    }))
}
