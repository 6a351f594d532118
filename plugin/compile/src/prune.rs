//! Keeps an object when the modules that changed leave the front end's output as it was.

use crate::{Phase, action::Action, plan::Plan, record::Record};
use fortmod_scanner::Digest;

/// Whether a change to a module could ever make the build tool ask for this compile.
pub fn applies(plan: &Plan) -> bool {
    plan.request.shortcuts.prune
        && plan.can_move_object()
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

/// Whether a fingerprint is likely to save more than it costs. A first pass gives one in passing. Any
/// other is taken only after a change of modules alone, and while code generation is most of the compile.
pub fn is_worthwhile(plan: &Plan, previous: Option<&Record>) -> bool {
    const SHORTEST_SECONDS: f32 = 0.25;
    const LARGEST_SHARE_OF_FRONT_END: f32 = 0.4;
    let pays =
        |record: &Record| {
            let seconds = record.seconds.unwrap_or_default();
            record.inputs.as_ref().is_some_and(|old| {
                old.texts == plan.inputs.texts && old.command == plan.inputs.command
            }) && seconds >= SHORTEST_SECONDS
                && record
                    .front_end_seconds
                    .is_none_or(|own| own <= seconds * LARGEST_SHARE_OF_FRONT_END)
        };
    !plan.request.shortcuts.prune_if_worthwhile
        || plan.request.phase == Phase::Modules
        || previous.is_some_and(pays)
}
