//! Takes the resulting resources, and holds them against the stored ones or accepts them.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{has_install_failed, left_to_fresh_install, not_applicable},
};
use crate::{
    evidence::{Evidence, Omission, install::ApplyResult, scenario::StepOutcome, snapshot::SnapshotEvidence},
    model::{ObjectId, Objects, Phase},
    run::{ClusterOptions, Failure, Plan, Rendered, Session},
    scenario::Scenarios,
    snapshot::{self, Store},
};

pub struct Snapshot;

#[async_trait(?Send)]
impl RunPhase for Snapshot {
    fn phase(&self) -> Phase {
        Phase::Snapshot
    }

    fn omission(&self, plan: &Plan, rendered: &Rendered) -> Option<Omission> {
        let lacks_folder = plan.suite.spec.snapshots.is_none();
        not_applicable("no folder was given with --snapshots")
            .filter(|_| lacks_folder)
            .or(left_to_fresh_install(plan, rendered))
    }

    /// The report has the resources even where nothing is compared.
    fn is_due(&self, _: &Session<'_>) -> bool {
        true
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let Session { plan, target, evidence, record, late_failure, .. } = session;
        let (stack, redactor) = (evidence.stack(), &plan.suite.redactor);
        evidence.scenarios = scenarios.evidence();
        redactor.learn_objects(&target.inventory.seen(&stack).0);
        let resources =
            record.resources.insert(snapshot::normalise(&target.inventory.resulting(&stack), &stack, redactor));
        evidence.upgrade.iter_mut().for_each(|upgrade| upgrade.upgraded = resources.clone());
        // A folder that cannot be used says nothing of the cluster, so the run goes on.
        *late_failure = store(plan, &plan.options.cluster.clone().unwrap_or_default(), resources, evidence).err();
        Ok(())
    }
}

/// Compares or updates the plan's folder, if it has one, and adds the outcome to the evidence.
fn store(plan: &Plan, flags: &ClusterOptions, resources: &Objects, evidence: &mut Evidence) -> Result<(), Failure> {
    let Some(folder) = plan.suite.spec.snapshots.as_ref().filter(|_| !evidence.omitted.contains_key(&Phase::Snapshot))
    else {
        return Ok(());
    };
    if has_install_failed(plan, evidence) {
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

/// Why a resource may be missing although the stack still makes it.
fn why_partial(plan: &Plan, flags: &ClusterOptions, evidence: &Evidence) -> Option<String> {
    let mut steps = evidence.scenarios.steps().map(|(_, step)| step).chain(&evidence.scenarios.setup);
    let is_broken =
        |pass: &ApplyResult| pass.failures.iter().any(|failure| !failure.healed) || !pass.unsettled.is_empty();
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
