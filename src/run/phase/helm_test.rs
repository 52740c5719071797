//! Runs the charts' own tests.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{left_to_fresh_install, not_applicable, not_run},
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
        let is_skipped = plan.options.cluster.as_ref().is_some_and(|flags| flags.skip.contains(&Skippable::HelmTest));
        (not_applicable("no chart has tests").filter(|_| charts.all(|chart| chart.tests.is_empty())))
            .or(left_to_fresh_install(plan, rendered))
            .or(not_run("left out by --skip helm-test").filter(|_| is_skipped))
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
