//! Takes the cluster's state, calls the stack's webhooks and looks into its pods.

use async_trait::async_trait;

use super::RunPhase;
use crate::{
    install::{Prepared, Settler},
    model::Phase,
    probe::{self, Subject},
    run::{Failure, Session},
    scenario::Scenarios,
};

pub struct Probe;

#[async_trait(?Send)]
impl RunPhase for Probe {
    fn phase(&self) -> Phase {
        Phase::Probe
    }

    async fn run(&self, session: &mut Session<'_>, _: &mut Scenarios<'_>) -> Result<(), Failure> {
        session.clock.progress.stage(Phase::Probe);
        let Session { target, settler, rendered, evidence, .. } = session;
        let (stack, cluster, api) = (evidence.stack(), target.cluster, target.cluster.access().api());
        let known = evidence.install.as_ref().map_or(&[][..], |pass| &pass.unsettled);
        Settler::await_young_pods(target, &stack, known, Prepared::longest_timeout(&rendered.stages)).await;
        target.inventory.refresh().await?;
        evidence.runtime.at_rest = Some(jiff::Timestamp::now());
        (evidence.live, evidence.sight) = target.inventory.seen(&stack);
        evidence.served = api.resources().await?;
        let (live, served) = (&evidence.live, &evidence.served);
        evidence.probe =
            probe::run(Subject { cluster, api: &api, stack: &stack, live, served, earlier: &settler.calls }).await?;
        settler.calls.clone_from(&evidence.probe.hooks);
        session.listen().await;
        Ok(())
    }
}
