//! All that one compile does with the user's whole flags: the files that it writes, and how often
//! it reads the source.

use crate::{
    Outcome, listed,
    samples::{SUBMODULE, empty_module},
    trial::{MODULES, PLACES, Trial},
};
use fortmod_compile::is_generated_interface;
use fortmod_scanner::Result;

/// Any file is a mismatch that fortmod would neither declare, nor install, nor clean. The
/// exceptions are those that flags ask for, such as listings, which are named after the source.
pub fn files(trial: &Trial) -> Result<Outcome> {
    let text = format!("{SUBMODULE}      subroutine outside()\n      end subroutine\n");
    let compile = trial.prepare_for_all_targets("sample.f90", &text, &[])?;
    let predicted = trial.predict(&compile)?;
    trial.must_run(&compile)?;
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    for (folder, place) in PLACES {
        for name in trial.names_in(folder)? {
            let is_module = predicted.contains(&name) || is_generated_interface(name.as_ref());
            if trial.path(folder).join(&name) == compile.source {
                continue;
            } else if name.starts_with("sample") || (is_module && folder == MODULES) {
                known.push(name);
            } else {
                unknown.push(format!("{name} (in the {place})"));
            }
        }
    }
    Ok(if unknown.is_empty() {
        Outcome::Agrees(listed(known))
    } else {
        compile.mismatch(&format!("written, but not predicted: {}", listed(unknown)))
    })
}

/// Each run prints the warning. An excerpt of the source does not show its word in one piece.
pub fn front_end_runs(trial: &Trial) -> Result<Outcome> {
    const WORD: &str = "front_end_ran";
    let text = format!("#warning front_end\\\n_ran\n{}", empty_module("counted"));
    let flags = [trial.conventions().preprocess_flag];
    let compile = trial.prepare_for_all_targets("sample.F90", &text, &flags)?;
    let toolchain = trial.context(&compile)?.toolchain;
    let (succeeded, messages) = trial.messages(&compile)?;
    let runs = String::from_utf8_lossy(&messages).matches(WORD).count();
    let targets = listed(toolchain.targets.iter().map(|facts| &facts.target.name));
    Ok(if runs == 0 || !succeeded {
        Outcome::Skipped("the compiler does not show a #warning".into())
    } else if runs == toolchain.targets.len() {
        Outcome::Agrees(targets)
    } else {
        compile.mismatch(&format!(
            "the source was read {runs} times, but fortmod knows of runs only for: {targets}\n\
             so a device may get the host's modules, or overwrite them"
        ))
    })
}
