//! Installs the stack on a cluster that has no release of it.

use async_trait::async_trait;

use super::RunPhase;
use crate::{
    model::Phase,
    run::{Failure, Session},
    scenario::Scenarios,
    suite::StageList,
};

pub struct Install;

#[async_trait(?Send)]
impl RunPhase for Install {
    fn phase(&self) -> Phase {
        Phase::Install
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        !session.includes(Phase::Upgrade)
    }

    async fn run(&self, session: &mut Session<'_>, _: &mut Scenarios<'_>) -> Result<(), Failure> {
        session.evidence.install = Some(session.install(StageList::Install, Phase::Install).await?);
        Ok(())
    }
}
