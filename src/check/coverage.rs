//! The one place that keeps a check from passing on what the run did not see.

use std::collections::BTreeSet;

use super::{Check, Facts, Outcome};
use crate::{
    evidence::Evidence,
    model::{Depth, Objects, Phase},
};

pub const UNFINISHED: &str = "the run did not finish";
/// These read the API server's replies to the harness, and nothing else.
const ON_REPLIES: [&str; 2] = ["install/refused", "install/unknown-field"];

/// Whether the run broke off before the phase that a check needs. Scenarios that ended before it did still count.
pub fn never_began(check: &Check, evidence: &Evidence) -> bool {
    let Some(unfinished) = evidence.unfinished else { return false };
    match check.needs {
        Some(Phase::Scenarios) => unfinished < Phase::Scenarios,
        Some(phase) => phase >= unfinished && check.depth > Depth::Manifests,
        None => check.depth > Depth::Manifests && unfinished <= Phase::Probe,
    }
}

/// Notes what a rule's silence does not prove.
pub fn qualify(check: &Check, facts: &Facts<'_>, out: &mut Outcome) {
    let Some(phase) = check.needs.filter(|_| check.depth > Depth::Manifests && out.findings.is_empty()) else { return };
    let reason = match phase {
        _ if check.id == "install/installer-failed" => None,
        _ if ON_REPLIES.contains(&check.id) => failed_stage(facts).filter(|_| out.judged),
        Phase::Scenarios if facts.unfinished == Some(phase) => Some(UNFINISHED.into()),
        // A step sees for itself.
        Phase::Setup | Phase::Scenarios => None,
        _ if out.judged => obscurity(facts, facts.stack, phase),
        _ => facts.sight.hides(facts.stack),
    };
    reason.into_iter().for_each(|reason| out.not_checked(reason));
}

/// Why a phase that ran says nothing of the stack, or of a part of it.
pub fn obscurity(evidence: &Evidence, stack: &Objects, phase: Phase) -> Option<String> {
    let refused: BTreeSet<_> = evidence.refusals().map(|refusal| &refusal.object).collect();
    let is_all_refused = !stack.is_empty() && stack.iter().all(|object| refused.contains(object.id()));
    let spared = evidence.uninstall.iter().flat_map(|uninstall| &uninstall.spared).find(|_| phase == Phase::Uninstall);
    (is_all_refused.then(|| "nothing was installed".to_owned()))
        .or_else(|| failed_stage(evidence))
        .or_else(|| evidence.sight.hides(stack))
        .or_else(|| spared.map(|id| format!("what is not this run's alone is not removed, such as {id}")))
}

fn failed_stage(evidence: &Evidence) -> Option<String> {
    let failure = evidence.install.as_ref()?.failures.iter().find(|failure| !failure.healed)?;
    Some(format!("installing {} failed", evidence.stages.get(failure.stage)?.name))
}
