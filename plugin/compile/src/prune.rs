//! Keeps an object when the modules that changed leave the front end's output as it was.

use crate::{Phase, action::Action, plan::Plan, record::Record};
use fortmod_scanner::Digest;
use serde::{Deserialize, Serialize};

/// What a record needs so that the next compile can be pruned.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PruningBaseline {
    /// `Action::pruning_key`
    pub key: Digest,
    pub fingerprint: Digest,
}

/// Whether a change to a module could ever make the build tool ask for this compile.
pub fn applies(plan: &Plan) -> bool {
    plan.request.shortcuts.prune
        && plan.compiling().fingerprint.is_some()
        && plan.inputs.modules.iter().any(|module| !module.intrinsic)
}

/// The fingerprint under which the object that is there can stay. None unless the contents of
/// modules have changed, and nothing else has: a compile that is asked for without such a change
/// has a reason that fortmod cannot see.
pub fn fingerprint_to_match(
    plan: &Plan,
    action: &Action,
    previous: Option<&Record>,
) -> Option<Digest> {
    let (baseline, inputs) = (previous?.baseline?, previous?.inputs.as_ref()?);
    let is_comparable = baseline.key == action.pruning_key()
        && inputs.modules != plan.inputs.modules
        && previous?
            .object
            .is_some_and(|object| Some(object) == plan.object_digest());
    is_comparable.then_some(baseline.fingerprint)
}

/// The fingerprint that the modules phase took of these very inputs.
pub fn early_fingerprint(plan: &Plan, action: &Action) -> Option<Digest> {
    let record = Record::load(plan, Phase::Modules)?;
    let baseline = record.baseline?;
    (baseline.key == action.pruning_key() && record.inputs?.modules == plan.inputs.modules)
        .then_some(baseline.fingerprint)
}
