//! Installs the stack a second time, while the scenarios' read-only steps repeat.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{left_to_fresh_install, not_run},
};
use crate::{
    evidence::Omission,
    model::Phase,
    run::{Failure, Plan, Rendered, Session, Skippable},
    scenario::Scenarios,
    suite::StageList,
};

pub struct Reinstall;

#[async_trait(?Send)]
impl RunPhase for Reinstall {
    fn phase(&self) -> Phase {
        Phase::Reinstall
    }

    fn omission(&self, plan: &Plan, rendered: &Rendered) -> Option<Omission> {
        let is_skipped = plan.options.cluster.as_ref()?.skip.contains(&Skippable::Reinstall);
        left_to_fresh_install(plan, rendered).or(not_run("left out by --skip reinstall").filter(|_| is_skipped))
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let pass = scenarios.during(Phase::Reinstall, session.install(StageList::Install, Phase::Reinstall)).await??;
        session.evidence.reinstall = Some(pass);
        session.listen().await;
        Ok(())
    }
}
