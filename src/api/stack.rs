//! A stack that a test has installed.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::Error;
use crate::{
    check,
    cluster::Cluster,
    evidence::{install::ApplyResult, scenario::StepOutcome},
    install::Target,
    manifest::{self, Numbers},
    model::{Object, Phase},
    report::RunReport,
    run::{self, Clock, Context, Options, Plan, Rendered, Session},
    scenario::{self, Scenarios, Selection},
    snapshot,
    suite::{Step, Suite},
};

/// A stack on a [`Cluster`](crate::Cluster).
///
/// ```no_run
/// # async fn example() -> Result<(), shakedown::Error> {
/// let cluster = shakedown::Cluster::start().await?;
/// let stack = cluster.install(["config/default"]).await?;
/// stack.steps("- reject: {file: tests/no-size.yaml, message: size is required}").await?;
/// insta::assert_yaml_snapshot!(stack.resources().await?);
/// let report = stack.check().await?;
/// assert_eq!(report.verdict, shakedown::Verdict::Pass, "{:#?}", report.findings);
/// # Ok(()) }
/// ```
pub struct Stack<'c> {
    session: Session<'c>,
}

impl<'c> Stack<'c> {
    pub(super) async fn install(cluster: &'c Cluster, context: &Context, options: Options) -> Result<Self, Error> {
        let plans = run::plan(&options, &context.reader).await.map_err(Error::of)?;
        let Ok([mut plan]) = <[Plan; 1]>::try_from(plans) else {
            return Err(Error::Input("the inputs stand for several runs, and a cluster takes one".into()));
        };
        plan.suite.spec.upgrade_from.clear();
        let rendered = Rendered::of(&plan, &context.reader).await.map_err(Error::of)?;
        // The test's own client may write objects of any kind.
        let target = Target::new(cluster, true, &context.progress).map_err(Error::of)?;
        let (evidence, plan) = (run::first_evidence(&plan, &rendered), Arc::new(plan));
        let mut session = Session::new(plan.clone(), target, Clock::new(context.progress.clone()), rendered, evidence);
        let mut scenarios = Scenarios::new(cluster, &plan.suite, &Selection::default());
        let installed = run::run_phases(&mut session, &mut scenarios, ..=Phase::Install).await;
        installed.map_err(|failure| Error::of(failure.redacted(&plan.suite.redactor)))?;
        Ok(Self { session })
    }

    /// Runs a YAML list of steps, as a scenario has them, in the namespace `default`. What they make stays.
    /// Files are relative to the suite if there is one, else to the working folder.
    ///
    /// A step that this cluster cannot check is [`Error::NotChecked`], once the others have run.
    pub async fn steps(&self, yaml: &str) -> Result<(), Error> {
        self.is_installed()?;
        let mut suite = Suite { origin: None, ..self.session.plan.suite.clone() };
        suite.spec.setup = parse_steps(yaml)?;
        suite.redactor.learn_json(&serde_json::json!(suite.spec.setup));
        let mut scenarios = Scenarios::new(self.session.target.cluster, &suite, &Selection::default());
        scenarios.setup().await.map_err(Error::of)?;
        let mut unchecked = None;
        for step in scenarios.evidence().setup {
            match step.outcome {
                StepOutcome::Passed | StepOutcome::Skipped => {}
                StepOutcome::NotChecked(reason) => unchecked = unchecked.or(Some(reason)),
                StepOutcome::Failed(failure) => {
                    let message =
                        format!("{}: {}\n{}", step.title, failure.summary, failure.observed.unwrap_or_default());
                    return Err(self.failed(message.trim_end()));
                }
            }
        }
        unchecked.map_or(Ok(()), |reason| Err(Error::NotChecked(reason)))
    }

    /// The stack's resources and all that was made since, as snapshots have them: without status, generated
    /// names, addresses, certificates and secrets. The keys are like `Deployment system/controller`.
    pub async fn resources(&self) -> Result<BTreeMap<String, Value>, Error> {
        self.is_installed()?;
        let (target, stack) = (&self.session.target, self.session.evidence.stack());
        target.inventory.refresh().await.map_err(Error::of)?;
        let (live, mut wanted) = (target.cluster.cache().objects(), target.inventory.resulting(&stack));
        let is_of_steps = |object: &&Object| object.managers().any(|manager| manager == scenario::MANAGER);
        let of_steps: Vec<_> =
            live.iter().filter(is_of_steps).filter(|object| !wanted.contains(object.id())).cloned().collect();
        wanted.extend(of_steps);
        let mut resources = BTreeMap::new();
        for object in &snapshot::normalise(&wanted, &stack, &self.session.plan.suite.redactor) {
            let id = object.id();
            let key =
                if resources.contains_key(&id.to_string()) { format!("{id} ({})", id.group) } else { id.to_string() };
            resources.insert(key, object.json().clone());
        }
        Ok(resources)
    }

    /// Does the rest of a run, and judges it with every check: the suite's `setup` and scenarios if there is a
    /// suite, the probes, the second install, with pods the resilience phase, and the uninstall.
    pub async fn check(self) -> Result<RunReport, Error> {
        let mut session = self.session;
        let (plan, clock) = (session.plan.clone(), session.clock.clone());
        let mut scenarios = Scenarios::new(session.target.cluster, &plan.suite, &Selection::default());
        let (result, redactor) =
            (run::run_phases(&mut session, &mut scenarios, Phase::Setup..).await, &plan.suite.redactor);
        let (evidence, mut record) = session.conclude(&scenarios);
        result.map_err(|failure| Error::of(failure.redacted(redactor)))?;
        let evidence = evidence.unwrap_or_default();
        record.phases = clock.phases();
        let judgement = check::judge(&evidence, &check::all());
        Ok(RunReport::new(&plan.name, record, &evidence, judgement, &plan.policy, redactor))
    }

    fn is_installed(&self) -> Result<(), Error> {
        let fault = self.session.evidence.install.as_ref().and_then(ApplyResult::first_fault);
        fault.map_or(Ok(()), |fault| Err(self.failed(&format!("the stack did not install: {fault}"))))
    }

    fn failed(&self, message: &str) -> Error {
        let redactor = &self.session.plan.suite.redactor;
        redactor.learn_objects(&self.session.target.inventory.seen(&self.session.evidence.stack()).0);
        Error::Failed(redactor.text(message))
    }
}

fn parse_steps(yaml: &str) -> Result<Vec<Step>, Error> {
    let file = manifest::decode("the steps", yaml.as_bytes()).map_err(Error::of)?;
    let mut steps = Vec::new();
    for document in manifest::documents(&file, Numbers::AsWritten).map_err(Error::of)? {
        let parsed = serde_path_to_error::deserialize::<_, Vec<Step>>(document.value);
        steps.extend(parsed.map_err(|error| Error::Input(format!("the steps: {error}")))?);
    }
    Ok(steps)
}
