//! Runs the suite's own steps.

use async_trait::async_trait;

use super::{RunPhase, definition::not_applicable};
use crate::{
    evidence::Omission,
    model::Phase,
    run::{Failure, Plan, Rendered, Session},
    scenario::Scenarios,
};

pub struct Setup;
pub struct Play;

#[async_trait(?Send)]
impl RunPhase for Setup {
    fn phase(&self) -> Phase {
        Phase::Setup
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        session.includes(Phase::Scenarios)
    }

    async fn run(&self, _: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        Ok(scenarios.setup().await?)
    }
}

#[async_trait(?Send)]
impl RunPhase for Play {
    fn phase(&self) -> Phase {
        Phase::Scenarios
    }

    fn omission(&self, plan: &Plan, _: &Rendered) -> Option<Omission> {
        let spec = &plan.suite.spec;
        not_applicable("there are no scenarios").filter(|_| spec.scenarios.is_empty() && spec.setup.is_empty())
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        session.clock.progress.stage(Phase::Scenarios);
        Ok(scenarios.run().await?)
    }
}
