//! One plan from start to verdict: with no cluster, on one, or for an upgrade on two.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::{Clock, Failure, Plan, Rendered, Session, first_evidence, guest, run_phases};
use crate::{
    check::{self, Judgement},
    cluster::{Cluster, Remains},
    evidence::Evidence,
    host::{Progress, timeouts},
    install::{Prepared, Target},
    manifest::Reader,
    model::{Finding, Phase},
    provider::ClusterRequest,
    report::{Record, RunReport},
    scenario::Scenarios,
    suite::Waiver,
    verdict::Policy,
};

/// What all runs of one invocation share.
#[derive(Clone)]
pub struct Context {
    pub reader: Reader,
    pub progress: Progress,
    /// Ends the runs early, each with a report that says so.
    pub interrupt: CancellationToken,
}

impl Context {
    pub fn new(progress: Progress) -> Self {
        Self { reader: Reader::new(progress.clone()), progress, interrupt: CancellationToken::new() }
    }

    /// Gives up on some work when the user interrupts.
    pub async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T, impl Into<Failure>>>,
    ) -> Result<T, Failure> {
        self.interrupt.run_until_cancelled(work).await.ok_or(Failure::Interrupted)?.map_err(Into::into)
    }
}

/// One run with all that is known of it.
pub struct Finished {
    pub report: RunReport,
    pub evidence: Evidence,
    /// What kept it from finishing.
    pub failure: Option<Failure>,
    _remains: Option<Remains>,
}

/// One run, before it is judged.
struct Collected {
    evidence: Evidence,
    record: Record,
    failure: Option<Failure>,
    remains: Option<Remains>,
}

/// Renders and runs a plan. It gives two runs for an upgrade, and one otherwise.
pub async fn run(plan: &Plan, context: &Context) -> Vec<Finished> {
    let clock = Clock::new(context.progress.redacting(&plan.suite.redactor));
    match context.unless_interrupted(clock.time(Phase::Render, Rendered::of(plan, &context.reader))).await {
        Ok(rendered) => run_timed(plan, rendered, context, clock).await,
        Err(failure) => vec![failed(plan, failure)],
    }
}

/// Runs stages that are rendered already, and perhaps changed since.
pub async fn run_rendered(plan: &Plan, rendered: Rendered, context: &Context) -> Vec<Finished> {
    run_timed(plan, rendered, context, Clock::new(context.progress.redacting(&plan.suite.redactor))).await
}

/// The report of a run that never began.
pub(super) fn failed(plan: &Plan, failure: Failure) -> Finished {
    Collected { evidence: Evidence::default(), record: plan.record(&[]), failure: Some(failure), remains: None }
        .finish(plan)
}

async fn run_timed(plan: &Plan, rendered: Rendered, context: &Context, clock: Clock) -> Vec<Finished> {
    if rendered.previous.is_empty() || plan.options.cluster.is_none() || !plan.capabilities().is_disposable {
        return vec![Box::pin(collect(plan, rendered, context, clock)).await.finish(plan)];
    }
    let mut fresh_plan = plan.clone();
    fresh_plan.options.cluster.iter_mut().for_each(|flags| flags.keep = false);
    let fresh = Rendered { previous: Vec::new(), ..rendered.clone() };
    let (mut upgrade, mut fresh) = tokio::join!(
        Box::pin(collect(plan, rendered, context, clock)),
        Box::pin(collect(
            &fresh_plan,
            fresh,
            context,
            Clock::new(context.progress.named("fresh").redacting(&plan.suite.redactor))
        )),
    );
    upgrade.evidence.upgrade.iter_mut().for_each(|upgrade| upgrade.fresh = fresh.record.resources.clone());
    if !plan.reports_fresh_install() {
        return vec![upgrade.finish(plan)];
    }
    // A waiver is unused only if neither run needs it, and is then reported once.
    let (of_upgrade, of_fresh) = (upgrade.judge(), fresh.judge());
    let is_used = |waiver: &Waiver, judgement: &Judgement| {
        judgement.findings.iter().flat_map(Finding::unmerged).any(|finding| waiver.covers(finding))
    };
    let mut policy = plan.policy.clone();
    policy.waivers.retain(|waiver| is_used(waiver, &of_upgrade));
    fresh_plan.policy.waivers.retain(|waiver| is_used(waiver, &of_fresh) || !is_used(waiver, &of_upgrade));
    vec![
        upgrade.weigh(&format!("{} (upgrade)", plan.name), of_upgrade, &policy, plan),
        fresh.weigh(&plan.name, of_fresh, &fresh_plan.policy, plan),
    ]
}

async fn collect(plan: &Plan, rendered: Rendered, context: &Context, clock: Clock) -> Collected {
    let (evidence, record) = (first_evidence(plan, &rendered), plan.record(&rendered.inputs));
    let mut collected = Collected { evidence, record, failure: None, remains: None };
    if plan.options.cluster.is_some() {
        collected.failure = on_cluster(plan, rendered, &mut collected, context, &clock).await.err();
    }
    clock.progress.finish();
    collected.record.phases = clock.phases();
    collected
}

async fn on_cluster(
    plan: &Plan,
    rendered: Rendered,
    collected: &mut Collected,
    context: &Context,
    clock: &Clock,
) -> Result<(), Failure> {
    let request = request(plan, &rendered);
    clock.progress.stage(Phase::Provision);
    let start = Box::pin(Cluster::start(&request, &clock.progress));
    let cluster = context.unless_interrupted(clock.time(Phase::Provision, start)).await?;
    let is_uninstalled = !collected.evidence.omitted.contains_key(&Phase::Uninstall);
    let (result, is_cut_short) = {
        let target = Target::new(&cluster, rendered.is_open_ended(plan), &clock.progress)?;
        // A frozen cluster must not outlast the run's own timeout, nor a busy one be taken for frozen.
        let outage =
            Prepared::longest_timeout(&rendered.stages).mul_f64(0.8).clamp(timeouts().reaction, timeouts().outage);
        let selection = plan.options.cluster.clone().unwrap_or_default().selection();
        let mut scenarios = Scenarios::new(&cluster, &plan.suite, &selection);
        let mut session =
            Session::new(plan.clone().into(), target, clock.clone(), rendered, collected.evidence.clone());
        let phases = async {
            let result = run_phases(&mut session, &mut scenarios, ..).await;
            if !is_uninstalled && !plan.capabilities().is_disposable && !request.keep {
                scenarios.clean_up().await;
            }
            result
        };
        let ending = tokio::select! {
            biased;
            () = context.interrupt.cancelled() => (Err(Failure::Interrupted), true),
            refusal = guest::refused(cluster.guard()) => (Err(refusal), true),
            death = cluster.died(outage) => (Err(death.into()), false),
            result = phases => (result, false),
        };
        let (evidence, record) = session.conclude(&scenarios);
        evidence.into_iter().for_each(|evidence| collected.evidence = evidence);
        collected.record = record;
        ending
    };
    if let Some(guard) = cluster.guard().filter(|_| is_uninstalled || is_cut_short) {
        guest::sweep(guard, &clock.progress).await;
    }
    let ended = match request.keep && !is_cut_short {
        true => cluster.keep().await.map(|kept| clock.progress.note(kept)),
        false => cluster.stop().await,
    };
    collected.remains = Some(cluster.into_remains());
    result.and(ended.map_err(Into::into))
}

fn request(plan: &Plan, rendered: &Rendered) -> ClusterRequest {
    let keep = plan.options.cluster.as_ref().is_some_and(|flags| flags.keep);
    let (spec, is_open_ended) = (plan.suite.spec.cluster.clone(), keep || rendered.is_open_ended(plan));
    let objects = rendered.all().flat_map(|prepared| &prepared.stage.objects);
    ClusterRequest {
        provider: plan.suite.provider(),
        kubernetes: spec.kubernetes,
        profile: spec.profile.unwrap_or_default(),
        profile_exempt: spec.profile_exempt,
        config: spec.config.map(PathBuf::from),
        image: spec.image,
        context: spec.context,
        outside: spec.outside.unwrap_or(true),
        keep,
        needs_gc_and_quota: is_open_ended || rendered.has_owners_or_quotas(),
        stack_bytes: (!is_open_ended).then(|| objects.map(|object| object.json().to_string().len()).sum()),
    }
}

impl Collected {
    fn finish(mut self, plan: &Plan) -> Finished {
        let judgement = self.judge();
        self.weigh(&plan.name, judgement, &plan.policy, plan)
    }

    fn judge(&mut self) -> Judgement {
        if let Some(failure) = &self.failure {
            self.record.error = Some(failure.to_string());
            if self.evidence.install.is_none() {
                self.evidence.unfinished = Some(Phase::Provision);
            }
        }
        check::judge(&self.evidence, &check::all())
    }

    fn weigh(self, name: &str, judgement: Judgement, policy: &Policy, plan: &Plan) -> Finished {
        let redactor = &plan.suite.redactor;
        let report = RunReport::new(name, self.record, &self.evidence, judgement, policy, redactor);
        let failure = self.failure.map(|failure| failure.redacted(redactor));
        Finished { report, evidence: self.evidence, failure, _remains: self.remains }
    }
}
