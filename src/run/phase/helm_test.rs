//! Runs the charts' own tests.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{left_to_fresh_install, not_applicable, skipped},
};
use crate::{
    evidence::Omission,
    install,
    model::Phase,
    run::{Failure, Plan, Rendered, Session, Skippable},
    scenario::Scenarios,
};

pub struct HelmTest;

#[async_trait(?Send)]
impl RunPhase for HelmTest {
    fn phase(&self) -> Phase {
        Phase::HelmTest
    }

    fn omission(&self, plan: &Plan, rendered: &Rendered) -> Option<Omission> {
        let mut charts = rendered.stages.iter().filter_map(|prepared| prepared.stage.chart.as_ref());
        (not_applicable("no chart has tests").filter(|_| charts.all(|chart| chart.tests.is_empty())))
            .or(left_to_fresh_install(plan, rendered))
            .or(skipped(plan, Skippable::HelmTest))
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        session.includes(Phase::HelmTest) && session.target.cluster.runs_pods() && session.is_installed()
    }

    async fn run(&self, session: &mut Session<'_>, _: &mut Scenarios<'_>) -> Result<(), Failure> {
        for (index, prepared) in session.rendered.stages.iter().enumerate() {
            session.evidence.helm_tests.extend(install::helm_test(&session.target, prepared, index).await?);
        }
        Ok(())
    }
}
