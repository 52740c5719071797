//! Removes the stack, and installs it once more if anything could be in the way of that.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{left_to_fresh_install, skipped, stays_installed},
};
use crate::{
    check,
    evidence::{Omission, runtime::Cause},
    install::Removal,
    model::Phase,
    run::{Failure, Plan, Rendered, Session, Skippable},
    scenario::Scenarios,
    suite::StageList,
};

pub struct Uninstall;

#[async_trait(?Send)]
impl RunPhase for Uninstall {
    fn phase(&self) -> Phase {
        Phase::Uninstall
    }

    fn omission(&self, plan: &Plan, rendered: &Rendered) -> Option<Omission> {
        left_to_fresh_install(plan, rendered).or(skipped(plan, Skippable::Uninstall)).or(stays_installed(plan))
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let is_disposable = session.plan.capabilities().is_disposable;
        // A command may keep state where no watch sees it.
        let has_uninstaller = session.rendered.stages.iter().any(|prepared| prepared.spec.uninstall.is_some());
        let to_the_end = has_uninstaller || !is_disposable;
        let held = {
            let _shaking = session.target.cluster.disturb(Cause::Shake);
            scenarios.clean_up().await
        };
        session.listen().await;
        let mut removal = Removal::begin(&session.target, &session.rendered.stages, held).await?;
        let mut outcome = removal.outcome(to_the_end).await?;
        session.evidence.writers = session.target.inventory.writers();
        let has_leftovers = |outcome: &_| !check::leftovers(&session.evidence, outcome).is_empty();
        if !to_the_end && outcome.stuck.is_empty() && has_leftovers(&outcome) {
            // A pod may remove them as it ends, and if none does, the stack is installed again.
            outcome = removal.outcome(true).await?;
        }
        let is_clear = outcome.stuck.is_empty() && outcome.slow.is_empty() && outcome.spared.is_empty();
        if (has_uninstaller || has_leftovers(&outcome)) && session.is_installed() && is_clear {
            outcome.again = Some(session.install(StageList::Install, Phase::Uninstall).await?);
            if !is_disposable {
                Removal::begin(&session.target, &session.rendered.stages, Vec::new()).await?.outcome(true).await?;
            }
        }
        session.evidence.uninstall = Some(outcome);
        Ok(())
    }
}
