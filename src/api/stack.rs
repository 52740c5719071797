//! A stack that a test has installed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Cluster, Error};
use crate::{
    check,
    evidence::{Evidence, install::Pass, scenario::StepOutcome},
    install::Site,
    manifest::{self, Numbers},
    model::{Object, Phase},
    report::{Record, RunReport},
    run::{self, Clock, Options, Plan, Rendered, Session},
    scenario::{self, Scenarios, Selection},
    snapshot,
    suite::{Step, Suite},
};

/// A stack on a [`Cluster`].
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
    cluster: &'c Cluster,
    site: Site<'c>,
    plan: Plan,
    clock: Clock,
    rendered: Rendered,
    evidence: Evidence,
    record: Record,
}

impl<'c> Stack<'c> {
    pub(super) async fn install(cluster: &'c Cluster, options: Options) -> Result<Self, Error> {
        let (inner, context) = (&cluster.inner, &cluster.context);
        let plans = run::plan(&options, &context.reader).await.map_err(Error::of)?;
        let Ok([mut plan]) = <[Plan; 1]>::try_from(plans) else {
            return Err(Error::Input("the inputs stand for several runs, and a cluster takes one".into()));
        };
        plan.suite.spec.upgrade_from.clear();
        let rendered = Rendered::of(&plan, &context.reader).await.map_err(Error::of)?;
        let (clock, mut record) = (Clock::new(context.progress.clone()), Record::default());
        // The test's own client may write objects of any kind.
        let site = Site::new(inner, true, &context.progress).map_err(Error::of)?;
        let evidence = rendered.evidence(&plan);
        let (record_mut, reached) = (&mut record, Phase::Provision);
        let mut session =
            Session { plan: &plan, cluster: inner, clock: &clock, rendered, evidence, record: record_mut, reached };
        let started = session.start(&site, &mut Scenarios::new(inner, &plan.suite, &Selection::default())).await;
        started.map_err(|failure| Error::of(failure.redacted(&plan.suite.redactor)))?;
        let Session { rendered, evidence, .. } = session;
        Ok(Self { cluster, site, plan, clock, rendered, evidence, record })
    }

    /// Runs a YAML list of steps, as a scenario has them, in the namespace `default`. What they make stays.
    /// Files are relative to the suite if there is one, else to the working folder.
    ///
    /// A step that this cluster cannot check is [`Error::NotChecked`], once the others have run.
    pub async fn steps(&self, yaml: &str) -> Result<(), Error> {
        self.is_installed()?;
        let mut suite = Suite { origin: None, ..self.plan.suite.clone() };
        suite.spec.setup = parse_steps(yaml)?;
        suite.redactor.learn_json(&serde_json::json!(suite.spec.setup));
        let mut scenarios = Scenarios::new(&self.cluster.inner, &suite, &Selection::default());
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
        let live = self.site.live().await.map_err(Error::of)?;
        let stack = self.evidence.stack();
        let mut wanted = self.site.resulting(&stack);
        let is_of_steps = |object: &&Object| {
            object.at("/metadata/managedFields").items().any(|entry| entry.get("manager").text() == scenario::MANAGER)
        };
        let of_steps: Vec<_> =
            live.iter().filter(is_of_steps).filter(|object| !wanted.contains(object.id())).cloned().collect();
        wanted.extend(of_steps);
        let mut resources = BTreeMap::new();
        for object in &snapshot::normalise(&wanted, &stack, &self.plan.suite.redactor) {
            let id = object.id();
            let key =
                if resources.contains_key(&id.to_string()) { format!("{id} ({})", id.group) } else { id.to_string() };
            resources.insert(key, object.json().clone());
        }
        Ok(resources)
    }

    /// Does the rest of a run, and judges it with every check: the suite's `setup` and scenarios if there is a
    /// suite, the probes, the second install and the uninstall.
    pub async fn check(self) -> Result<RunReport, Error> {
        let Self { cluster, site, plan, clock, rendered, evidence, mut record } = self;
        let mut scenarios = Scenarios::new(&cluster.inner, &plan.suite, &Selection::default());
        let (cluster, redactor, reached) = (&cluster.inner, &plan.suite.redactor, Phase::Install);
        let mut session =
            Session { plan: &plan, cluster, clock: &clock, rendered, evidence, record: &mut record, reached };
        let result = Box::pin(session.exercise(&site, &mut scenarios)).await;
        let evidence = session.conclude(&site, &scenarios);
        result.map_err(|failure| Error::of(failure.redacted(redactor)))?;
        record.phases = clock.phases();
        let judgement = check::judge(&evidence, &check::all());
        Ok(RunReport::new(&plan.name, record, &evidence, judgement, &plan.policy, redactor))
    }

    fn is_installed(&self) -> Result<(), Error> {
        let fault = self.evidence.install.as_ref().and_then(Pass::first_fault);
        fault.map_or(Ok(()), |fault| Err(self.failed(&format!("the stack did not install: {fault}"))))
    }

    fn failed(&self, message: &str) -> Error {
        let redactor = &self.plan.suite.redactor;
        redactor.learn_objects(&self.site.seen(&self.evidence.stack()).0);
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
