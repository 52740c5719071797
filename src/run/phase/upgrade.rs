//! Installs the previous release, and then the stack over it.

use async_trait::async_trait;

use super::{RunPhase, definition::not_applicable};
use crate::{
    evidence::{Omission, Stage, install},
    model::Phase,
    run::{Failure, Plan, Rendered, Session},
    scenario::Scenarios,
    suite::StageList,
};

pub struct Previous;
pub struct Upgrade;

#[async_trait(?Send)]
impl RunPhase for Previous {
    fn phase(&self) -> Phase {
        Phase::Previous
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        session.includes(Phase::Upgrade)
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let previous_fault = session.install(StageList::UpgradeFrom, Phase::Previous).await?.first_fault();
        scenarios.before_upgrade().await?;
        // What the controllers made for the scenarios is not the upgrade's doing.
        session.target.inventory.refresh().await?;
        let before = session.target.inventory.resulting(&Stage::objects_of(&session.evidence.previous));
        session.evidence.upgrade = Some(install::Upgrade { previous_fault, before, ..Default::default() });
        Ok(())
    }
}

#[async_trait(?Send)]
impl RunPhase for Upgrade {
    fn phase(&self) -> Phase {
        Phase::Upgrade
    }

    fn omission(&self, _: &Plan, rendered: &Rendered) -> Option<Omission> {
        not_applicable("no previous release was given with --upgrade-from").filter(|_| rendered.previous.is_empty())
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let pass = scenarios.during(Phase::Upgrade, session.install(StageList::Install, Phase::Upgrade)).await??;
        session.evidence.install = Some(pass);
        Ok(())
    }
}
