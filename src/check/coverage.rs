//! The one place that keeps a check from passing on what the run did not see.

use super::{Check, Facts, Outcome};
use crate::{
    evidence::{Evidence, Observation, Omission},
    model::{Depth, Objects, Phase},
};

pub const UNFINISHED: &str = "the run did not finish";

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
    if !out.findings.is_empty() {
        return;
    }
    if check.depth > Depth::Manifests && check.needs == Some(Phase::Scenarios) && check.needs == facts.unfinished {
        out.not_checked(UNFINISHED);
    }
    // Without these, a rule cannot even tell whether it has anything to judge.
    let counts =
        |observation: &&Observation| out.judged || matches!(observation, Observation::Objects | Observation::AuditLog);
    if let Some(reason) = check.reads.iter().filter(counts).find_map(|read| facts.unavailable(*read, facts.stack)) {
        out.not_checked(reason);
    }
}

/// Whether a check that was not checked falls short of what a run of this depth promises.
pub fn is_required(check: &Check, evidence: &Evidence, stack: &Objects, depth: Depth) -> bool {
    if matches!(check.needs.and_then(|phase| evidence.omitted.get(&phase)), Some(Omission::OnRequest(_))) {
        return false;
    }
    match check.reads.iter().find(|read| evidence.unavailable(**read, stack).is_some()) {
        // No depth brings the schemas of a project that the stack does not ship.
        Some(Observation::Schemas) => false,
        _ if depth == Depth::Pods => true,
        // Short of `pods`, a check that ran may leave a question to a deeper run, which was not asked for.
        Some(Observation::Finalizers) => false,
        lack => {
            check.depth <= depth
                && (lack.is_some() || check.needs.is_some_and(|phase| evidence.omitted.contains_key(&phase)))
        }
    }
}
