//! Installs the stack a second time, while the scenarios' read-only steps repeat.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{left_to_fresh_install, skipped},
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
        left_to_fresh_install(plan, rendered).or(skipped(plan, Skippable::Reinstall))
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let pass = scenarios.during(Phase::Reinstall, session.install(StageList::Install, Phase::Reinstall)).await??;
        session.evidence.reinstall = Some(pass);
        session.listen().await;
        Ok(())
    }
}
