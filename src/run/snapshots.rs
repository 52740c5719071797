//! The snapshot phase: whether a run's resources can be held against the stored ones, or accepted.

use super::{ClusterOptions, Failure, Plan};
use crate::{
    check,
    evidence::{Evidence, Omission, install::Pass, scenario::StepOutcome, snapshot::SnapshotEvidence},
    model::{ObjectId, Objects, Phase},
    snapshot::Store,
    verdict::{self, Policy, Verdict},
};

/// Compares or updates the plan's folder, if it has one, and adds the outcome to the evidence.
pub fn store(plan: &Plan, flags: &ClusterOptions, resources: &Objects, evidence: &mut Evidence) -> Result<(), Failure> {
    let Some(folder) = plan.suite.spec.snapshots.as_ref().filter(|_| !evidence.omitted.contains_key(&Phase::Snapshot))
    else {
        return Ok(());
    };
    let has_fault = evidence.install.as_ref().is_some_and(|pass| pass.first_fault().is_some());
    if has_fault && fails_so_far(plan, evidence) {
        let reason = "the install failed, so its resources are neither compared nor accepted";
        evidence.omitted.insert(Phase::Snapshot, Omission::NotRun(reason.into()));
        return Ok(());
    }
    let store = Store { dir: &folder.dir, rules: &folder.ignore, redactor: &plan.suite.redactor };
    let (partial, stack) = (why_partial(plan, flags, evidence), evidence.stack());
    let is_gone = |id: &ObjectId| partial.is_none() && !stack.contains(id);
    match if flags.update_snapshots { store.update(resources, is_gone) } else { store.compare(resources) } {
        Ok(outcome) => evidence.snapshot = Some(SnapshotEvidence { partial, ..outcome }),
        Err(error) => {
            evidence.omitted.insert(Phase::Snapshot, Omission::NotRun("the snapshots cannot be used".into()));
            return Err(error.into());
        }
    }
    Ok(())
}

/// Where it does not, a waiver or the baseline has accepted the install as it is.
fn fails_so_far(plan: &Plan, evidence: &Evidence) -> bool {
    let policy = Policy { expectations: Vec::new(), require: None, ..plan.policy.clone() };
    let mut judgement = check::judge(evidence, &check::all());
    judgement.findings.retain(|finding| finding.phase <= Phase::Probe);
    judgement.redact_causes(&plan.suite.redactor);
    verdict::decide(judgement, evidence, &policy, None).verdict != Verdict::Pass
}

/// Why a resource may be missing although the stack still makes it.
fn why_partial(plan: &Plan, flags: &ClusterOptions, evidence: &Evidence) -> Option<String> {
    let mut steps = evidence.scenarios.steps().map(|(_, step)| step).chain(&evidence.scenarios.setup);
    let is_broken = |pass: &Pass| pass.failures.iter().any(|failure| !failure.healed) || !pass.unsettled.is_empty();
    if !plan.suite.spec.scenarios.iter().all(|scenario| flags.selection().includes(scenario)) {
        Some("not all scenarios were selected".into())
    } else if steps.any(|step| matches!(step.outcome, StepOutcome::Failed(_))) {
        Some("a step failed".into())
    } else if evidence.install.as_ref().is_some_and(is_broken) {
        Some("a part of the stack did not come up".into())
    } else {
        evidence.sight.hides(&evidence.stack())
    }
}
