//! One plan from start to verdict: with no cluster, on one, or for an upgrade on two.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::{
    Failure, Plan, Rendered,
    session::{Clock, Session},
};
use crate::{
    check::{self, Judgement},
    cluster::{Cluster, ClusterRequest, Remains},
    evidence::{Evidence, Omission},
    host::Progress,
    manifest::Reader,
    model::{Finding, Phase, ProviderKind},
    report::{Record, RunReport},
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
    let clock = Clock::new(context.progress.clone());
    match context.unless_interrupted(clock.time(Phase::Render, Rendered::of(plan, &context.reader))).await {
        Ok(rendered) => run_timed(plan, rendered, context, clock).await,
        Err(failure) => vec![failed(plan, failure)],
    }
}

/// Runs stages that are rendered already, and perhaps changed since.
pub async fn run_rendered(plan: &Plan, rendered: Rendered, context: &Context) -> Vec<Finished> {
    run_timed(plan, rendered, context, Clock::new(context.progress.clone())).await
}

/// The report of a run that never began.
pub(super) fn failed(plan: &Plan, failure: Failure) -> Finished {
    Collected { evidence: Evidence::default(), record: record(plan), failure: Some(failure), remains: None }
        .finish(plan)
}

async fn run_timed(plan: &Plan, rendered: Rendered, context: &Context, clock: Clock) -> Vec<Finished> {
    if rendered.previous.is_empty()
        || plan.options.cluster.is_none()
        || plan.suite.provider() == ProviderKind::Kubeconfig
    {
        return vec![Box::pin(collect(plan, rendered, context, clock)).await.finish(plan)];
    }
    let mut fresh_plan = plan.clone();
    fresh_plan.options.cluster.iter_mut().for_each(|flags| flags.keep = false);
    let fresh = Rendered { previous: Vec::new(), ..rendered.clone() };
    let (mut upgrade, mut fresh) = tokio::join!(
        Box::pin(collect(plan, rendered, context, clock)),
        Box::pin(collect(&fresh_plan, fresh, context, Clock::new(context.progress.named("fresh")))),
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
        upgrade.weigh(&format!("{} (upgrade)", plan.name), of_upgrade, &policy),
        fresh.weigh(&plan.name, of_fresh, &fresh_plan.policy),
    ]
}

fn record(plan: &Plan) -> Record {
    Record {
        suite: plan.suite.spec.name.clone(),
        matrix: plan.cell.clone(),
        provider: plan.options.cluster.as_ref().map(|_| plan.suite.provider()),
        apply: plan.suite.spec.apply,
        command: plan.command.clone(),
        ..Record::default()
    }
}

async fn collect(plan: &Plan, rendered: Rendered, context: &Context, clock: Clock) -> Collected {
    let mut record = Record { inputs: rendered.inputs.clone(), ..record(plan) };
    let (mut evidence, mut failure, mut remains) = (rendered.evidence(plan), None, None);
    if plan.options.cluster.is_some() {
        // What a broken or interrupted cluster said is not to be trusted, so only the files are judged then.
        match on_cluster(plan, rendered, &evidence, &mut record, context, &clock).await {
            Ok((seen, left)) => (evidence, remains) = (seen, Some(left)),
            Err(error) => failure = Some(error),
        }
    }
    clock.progress.finish();
    record.phases = clock.phases();
    Collected { evidence, record, failure, remains }
}

async fn on_cluster(
    plan: &Plan,
    rendered: Rendered,
    known: &Evidence,
    record: &mut Record,
    context: &Context,
    clock: &Clock,
) -> Result<(Evidence, Remains), Failure> {
    let request = request(plan, &rendered);
    let start = Box::pin(Cluster::start(&request, &clock.progress));
    let cluster = context.unless_interrupted(clock.time(Phase::Provision, start)).await?;
    if request.provider == ProviderKind::Kubeconfig {
        announce(known, &request, &clock.progress);
    }
    let session = Session { plan, cluster: &cluster, clock, rendered, evidence: known.clone(), record };
    let result = tokio::select! {
        biased;
        () = context.interrupt.cancelled() => Err(Failure::Interrupted),
        death = cluster.died() => Err(death.into()),
        result = Box::pin(session.run()) => result,
    };
    let ended = match request.keep && !matches!(result, Err(Failure::Interrupted)) {
        true => cluster.keep().await.map(|kept| clock.progress.note(kept)),
        false => cluster.stop().await,
    };
    result.and_then(|evidence| Ok(ended.map(|()| (evidence, cluster.into_remains()))?))
}

fn request(plan: &Plan, rendered: &Rendered) -> ClusterRequest {
    let keep = plan.options.cluster.as_ref().is_some_and(|flags| flags.keep);
    let is_open = keep || rendered.is_open_ended(plan);
    let spec = plan.suite.spec.cluster.clone();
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
        needs_accounting: is_open || rendered.has_owners_or_quotas(),
        is_sole_writer: !is_open && !rendered.uses_kubectl(),
        weight: (!is_open).then(|| rendered.weight()),
    }
}

/// Says what is about to change on a cluster that is the user's.
fn announce(evidence: &Evidence, request: &ClusterRequest, progress: &Progress) {
    let context = request.context.as_deref().unwrap_or_default();
    for stage in evidence.given.iter().chain(&evidence.previous).chain(&evidence.stages) {
        let places = stage
            .objects
            .iter()
            .map(|object| if object.namespace().is_empty() { "the cluster" } else { object.namespace() });
        let places: Vec<_> = places.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        progress.note(match stage.objects.len() {
            0 => format!("context {context}: about to run `{}`", stage.name),
            count => format!(
                "context {context}: about to write the {count} objects of {} to {}",
                stage.name,
                places.join(", ")
            ),
        });
    }
    let is_removed = !evidence.omitted.contains_key(&Phase::Uninstall);
    progress.note(if is_removed {
        "what the stack creates is deleted afterwards"
    } else {
        "the stack stays afterwards"
    });
}

impl Collected {
    fn finish(mut self, plan: &Plan) -> Finished {
        let judgement = self.judge();
        self.weigh(&plan.name, judgement, &plan.policy)
    }

    fn judge(&mut self) -> Judgement {
        if let Some(failure) = &self.failure {
            self.record.error = Some(failure.to_string());
            for phase in
                [Phase::Install, Phase::Upgrade, Phase::Scenarios, Phase::Reinstall, Phase::Snapshot, Phase::Uninstall]
            {
                self.evidence.omitted.entry(phase).or_insert(Omission::NotRun("the run did not finish".into()));
            }
        }
        check::judge(&self.evidence, &check::all())
    }

    fn weigh(self, name: &str, judgement: Judgement, policy: &Policy) -> Finished {
        let report = RunReport::new(name, self.record, &self.evidence, judgement, policy);
        Finished { report, evidence: self.evidence, failure: self.failure, _remains: self.remains }
    }
}
