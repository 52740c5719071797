//! Shakes the running stack, while the scenarios' read-only steps repeat.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{has_install_failed, left_to_fresh_install, not_applicable, skipped},
};
use crate::{
    check,
    evidence::{
        Omission,
        probe::WebhookCall,
        resilience::{self, Shake},
        runtime::{Cause, Runtime},
    },
    host::timeouts,
    install::Prepared,
    model::Phase,
    probe,
    resilience::Rig,
    run::{Failure, Plan, Rendered, Session, Skippable},
    scenario::Scenarios,
};

pub struct Resilience;

#[async_trait(?Send)]
impl RunPhase for Resilience {
    fn phase(&self) -> Phase {
        Phase::Resilience
    }

    fn omission(&self, plan: &Plan, rendered: &Rendered) -> Option<Omission> {
        let (flags, expected) = (plan.options.cluster.as_ref()?, &plan.policy.expectations);
        let may_show = |id: &str| id.starts_with("resilience/") || id.starts_with("runtime/");
        let is_expected = |id: &str| may_show(id) && expected.iter().any(|one| one.check.matches(id));
        left_to_fresh_install(plan, rendered).or(match () {
            () if !expected.is_empty() && !check::all().iter().any(|check| is_expected(check.id)) => {
                not_applicable("the reproduction is of another fault")
            }
            () if let Some(skipped) = skipped(plan, Skippable::Resilience) => Some(skipped),
            () if !plan.capabilities().is_disposable && !flags.resilience => {
                Some(Omission::OnRequest("on a cluster of yours it needs --resilience".into()))
            }
            () => None,
        })
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        session.includes(Phase::Resilience) && session.target.cluster.runs_pods()
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        if has_install_failed(&session.plan, &session.evidence) {
            let reason = "the install failed, so there is no running stack to shake";
            session.evidence.omitted.insert(Phase::Resilience, Omission::NotRun(reason.into()));
            return Ok(());
        }
        let mut runtime = session.evidence.runtime.clone();
        let shaken = shake(session, scenarios, &mut runtime).await?;
        (session.evidence.resilience, session.evidence.runtime) = (Some(shaken), runtime);
        session.listen().await;
        Ok(())
    }
}

async fn shake(
    session: &Session<'_>,
    scenarios: &mut Scenarios<'_>,
    runtime: &mut Runtime,
) -> Result<resilience::Resilience, Failure> {
    let Session { plan, target, evidence, rendered, clock, .. } = session;
    let limit = Prepared::longest_timeout(&rendered.stages);
    let (rig, mut shaken) = (Rig::new(target, evidence, limit), resilience::Resilience::default());
    target.inventory.refresh().await?;
    // A step is not given long where the cause of its failure is known.
    let patience = |calls: &[WebhookCall]| {
        let is_new = |call: &&WebhookCall| {
            evidence.probe.hooks.iter().any(|old| old.owner == call.owner && old.answer.is_alive())
        };
        if calls.iter().filter(is_new).any(|call| call.answer.failure().is_some()) {
            timeouts().reaction
        } else {
            limit
        }
    };

    let victims = rig.victims();
    if !victims.is_empty() {
        clock.progress.stage("resilience: drift");
        shaken.drifts = scenarios.around(Shake::Drift, rig.drift(victims), |_| limit).await??;
    }
    let certificates = rig.certificates();
    if !certificates.is_empty() {
        clock.progress.stage("resilience: rotate");
        shaken.rotation = scenarios
            .around(Shake::Rotation, rig.rotate(certificates), |done| {
                done.as_ref().map_or(limit, |done| patience(&done.hooks))
            })
            .await??;
    }
    let pods = rig.pods();
    if !pods.is_empty() {
        clock.progress.stage("resilience: restart");
        let stack = evidence.stack();
        probe::listen(target.cluster, &stack, &target.inventory.seen(&stack).0, runtime).await;
        let restarting = scenarios
            .around(Shake::Restart, rig.restart(pods, &runtime.logs), |done| match done {
                Ok(done) if done.evidence.unsettled.is_empty() => patience(&done.evidence.hooks),
                _ => timeouts().reaction,
            })
            .await??;
        let restless: Vec<_> = evidence.probe.restless.iter().map(|restless| restless.object.clone()).collect();
        shaken.restart = rig.after_restart(restarting, &restless).await;
    }
    if !plan.options.cluster.as_ref().is_some_and(|flags| flags.keep) {
        clock.progress.stage("resilience: delete");
        let _shaking = target.cluster.disturb(Cause::Shake);
        shaken.removal = Some(rig.removal(scenarios.remove_objects(limit).await).await?);
    }
    Ok(shaken)
}
