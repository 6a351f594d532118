//! gfortran's fingerprint: the stream that link-time optimisation would generate code from. It
//! holds every function, table and type, and the debug information.

use super::Fingerprinted;
use crate::{
    driver,
    listing::Listing,
    plan::Plan,
    workspace::{Workspace, read_folder},
};
use fortmod_scanner::{Digest, Result, files, words};

/// The optimisation level stays, as the front end's own output depends on it.
const FLAGS: &[&str] = &[
    "-flto",
    "-fno-fat-lto-objects",
    "-frandom-seed=1",
    "-gno-record-gcc-switches",
    // The rest only saves time.
    "-flto-compression-level=1",
    "-fdisable-tree-early_optimizations",
    "-fdisable-tree-einline",
    "-fno-ipa-cp",
    "-fno-ipa-icf",
    "-fno-ipa-sra",
    "--param=ggc-min-heapsize=1048576",
];

pub fn take(
    plan: &Plan,
    workspace: &Workspace,
    listing: &Listing,
) -> Result<Option<Fingerprinted>> {
    let front_end = listing.jobs.iter().find(|job| job.analyses());
    let Some(mut job) = front_end
        .filter(|_| !driver::redirection_changes_inputs(plan))
        .cloned()
    else {
        return Ok(None);
    };
    let (modules, stream) = (
        workspace.subfolder("modules")?,
        workspace.folder.join("stream.s"),
    );
    job.remove("-o");
    job.remove("-J");
    job.words.retain(|word| !words::starts_with(word, "-J"));
    let (first, last) = driver::redirection(plan, &modules);
    job.words.splice(1..1, first);
    job.words.extend(last);
    job.words.extend(words::owned(FLAGS));
    job.words.extend(["-o".into(), stream.clone().into()]);
    let output = listing
        .script_job(job.words, &plan.args.working_folder)
        .run(&[])?;
    if output.status != 0 || !output.stdout.is_empty() {
        return Ok(None);
    }
    Ok(Some(Fingerprinted {
        fingerprint: Digest::of(&without_options(&files::read(&stream)?)),
        modules: vec![read_folder(&modules)?],
    }))
}

/// The sections `.gnu.lto_.opts` and `.gnu.offload_lto_.opts` name temporary files.
fn without_options(assembly: &[u8]) -> Vec<u8> {
    let (mut kept, mut is_skipping) = (Vec::with_capacity(assembly.len()), false);
    for line in assembly.split_inclusive(|byte| *byte == b'\n') {
        if line.starts_with(b"\t.section") {
            is_skipping = memchr::memmem::find(line, b"lto_.opts").is_some();
        } else if is_skipping {
            is_skipping = line.starts_with(b"\t.ascii")
                || line.starts_with(b"\t.string")
                || line.starts_with(b"\t.base64");
        }
        if !is_skipping {
            kept.extend(line);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_options_are_left_out() {
        let text = "\t.section a\n\t.ascii 1\n\t.section .gnu.lto_.opts\n\t.ascii 2\n\t.text\n\t.ascii 3\n";
        assert_eq!(
            super::without_options(text.as_bytes()),
            b"\t.section a\n\t.ascii 1\n\t.text\n\t.ascii 3\n"
        );
    }
}
