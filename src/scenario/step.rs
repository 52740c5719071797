//! Running one step, and a list of them.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{
    context::{Attempt, Context, Mode},
    error::{ScenarioError, Stop},
    load,
};
use crate::{
    evidence::scenario::{Failure, StepKind, StepOutcome, StepRecord},
    host::timeouts,
    inference::milliseconds,
    manifest::InputError,
    model::{ObjectId, Source, pull::is_registry_down},
    suite::{
        Condition, Step,
        step::{Action, Address, Route},
    },
};

/// How the explanation of a failure begins the line of a pod's event.
const POD_EVENT: &str = "event of Pod ";

/// A step with its place in the suite.
#[derive(Clone)]
pub struct Placed<'s> {
    pub step: &'s Step,
    pub source: Option<Source>,
}

impl Placed<'_> {
    /// The record of the step before it has run.
    pub fn record(&self, outcome: StepOutcome) -> StepRecord {
        let kind = match self.step.action {
            Action::Apply(_) | Action::Patch(_) | Action::Delete(_) => StepKind::Write,
            Action::Assert(_) | Action::Logs(_) => StepKind::Wait,
            Action::Reject(_) => StepKind::Reject,
            Action::Http(_) => StepKind::Http,
            Action::Infer(_) => StepKind::Infer,
            Action::Exec(_) | Action::Command(_) => StepKind::Command,
        };
        let title = self.step.name.clone().unwrap_or_else(|| title(&self.step.action));
        StepRecord { title, kind, source: self.source.clone(), outcome, ..StepRecord::default() }
    }

    pub fn is_eventual(&self) -> bool {
        match &self.step.action {
            Action::Http(step) => step.eventually,
            Action::Infer(step) => step.eventually,
            _ => false,
        }
    }
}

fn title(action: &Action) -> String {
    let address = |route: Route<'_>| match route.address {
        Address::Target(address) | Address::Service(address) => address.to_owned(),
        // Credentials stand before the host and in the query.
        Address::Url(url) => {
            let (scheme, rest) = url.split('?').next().and_then(|url| url.split_once("://")).unwrap_or_default();
            format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default())
        }
    };
    let subject = action.subject().map(|subject| match (subject.file, subject.resource) {
        (Some(file), _) => file.display().to_string(),
        (None, object) => {
            let id = ObjectId::of(&object.cloned().unwrap_or_default().into());
            format!("{}/{}", id.kind, id.name).trim_end_matches('/').to_owned()
        }
    });
    let subject = subject.unwrap_or_default();
    match action {
        Action::Apply(_) => format!("apply {subject}"),
        Action::Patch(_) => format!("patch {subject}"),
        Action::Delete(_) => format!("delete {subject}"),
        Action::Assert(_) => format!("assert {subject}"),
        Action::Reject(_) => format!("reject {subject}"),
        Action::Http(step) => {
            let path = step.path.as_deref().and_then(|path| path.split('?').next()).unwrap_or_default();
            format!("{} {}{path}", step.method(), address(step.route()))
        }
        Action::Infer(step) => format!("infer {}", address(step.route())),
        Action::Logs(step) => format!("logs {}", step.pods().title()),
        Action::Exec(step) => format!("exec {} in {}", step.command[0], step.pods().title()),
        Action::Command(step) => {
            format!("command {}", step.run.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default())
        }
    }
}

pub fn failure_in(records: &[StepRecord]) -> Option<&StepRecord> {
    records.iter().find(|record| matches!(record.outcome, StepOutcome::Failed(_)))
}

impl Context<'_> {
    pub fn holds(&self, when: Option<&Condition>, source: Option<Source>) -> Result<bool, InputError> {
        when.map_or(Ok(true), |when| {
            when.holds(&self.scope(&Value::Null)).map_err(|error| InputError::at(source, error))
        })
    }

    /// Runs steps in order. Those after a failure are not checked, as they rest on it.
    pub async fn run_all(
        &self,
        steps: &[Placed<'_>],
        limit: Option<Duration>,
    ) -> Result<Vec<StepRecord>, ScenarioError> {
        let end = limit.map(|limit| Instant::now() + limit);
        let mut records: Vec<StepRecord> = Vec::new();
        for step in steps {
            let left = end.map(|end| end.saturating_duration_since(Instant::now()));
            records.push(match failure_in(&records) {
                Some(failed) => step.record(StepOutcome::NotChecked(format!(
                    "the steps after `{}` did not run, as it failed",
                    failed.title
                ))),
                None if left == Some(Duration::ZERO) => {
                    step.record(StepOutcome::Failed(Failure::new("the scenario's timeout ran out before it")))
                }
                None => self.run(step, Mode::First, left).await?,
            });
        }
        Ok(records)
    }

    /// Runs one step, for no longer than `limit`.
    pub async fn run(
        &self,
        placed: &Placed<'_>,
        mode: Mode,
        limit: Option<Duration>,
    ) -> Result<StepRecord, ScenarioError> {
        let record = placed.record(StepOutcome::Skipped);
        match (self.holds(placed.step.when.as_ref(), record.source.clone()), self.lacks_value_for(placed.step)) {
            (Ok(false), _) => return Ok(record),
            (_, Some(reason)) => {
                self.history().has_gap = true;
                return Ok(placed.record(StepOutcome::NotChecked(reason)));
            }
            (holds, None) => _ = holds?,
        }
        let usual = match record.kind {
            _ if matches!(placed.step.action, Action::Exec(_)) => timeouts().step,
            StepKind::Command => timeouts().command,
            StepKind::Wait if !self.world.runs_pods() => timeouts().propagation,
            StepKind::Wait => timeouts().stage,
            _ if placed.is_eventual() => timeouts().stage,
            _ => timeouts().step,
        };
        let timeout = placed.step.timeout.map_or(usual, |timeout| timeout.0).min(limit.unwrap_or(Duration::MAX));
        let start = Instant::now();
        let mut attempt = Attempt::new(self, record, mode, timeout);
        let ended = Box::pin(attempt.act(placed.step)).await;
        let outcome = match ended {
            Ok(()) => StepOutcome::Passed,
            Err(Stop::Failed(failure)) => {
                let mut lines = failure.observed.iter().flat_map(|observed| observed.lines());
                // A pod's log may speak of pulls too, so only the kubelet's own events count.
                if let Some(event) = lines.find(|line| line.starts_with(POD_EVENT) && is_registry_down(line)) {
                    return Err(ScenarioError::Registry(event.into()));
                }
                StepOutcome::Failed(failure)
            }
            Err(Stop::NotChecked(reason)) => {
                self.history().has_gap = true;
                StepOutcome::NotChecked(reason)
            }
            Err(Stop::Mistake(cause)) => return Err(InputError::at(attempt.record.source, cause).into()),
            Err(Stop::Abort(error)) => return Err(error),
        };
        Ok(StepRecord { outcome, duration_ms: milliseconds(start.elapsed()), ..attempt.record })
    }
}

impl Attempt<'_, '_> {
    async fn act(&mut self, step: &Step) -> Result<(), Stop> {
        let step = load::fill_step(self.world.suite, step, &self.context.namespace, &self.context.scope(&Value::Null))?;
        match &step.action {
            Action::Apply(step) => self.apply(step.subject()).await,
            Action::Patch(step) => self.patch(step).await,
            Action::Delete(step) => self.delete(step).await,
            Action::Assert(step) => self.assert(step).await,
            Action::Reject(step) => self.reject(step).await,
            Action::Http(step) => self.http(step).await,
            Action::Infer(step) => self.infer(step).await,
            Action::Logs(step) => self.logs(step).await,
            Action::Exec(step) => self.exec(step).await,
            Action::Command(step) => self.command(step).await,
        }?;
        if self.mode == Mode::First { self.save(&step) } else { Ok(()) }
    }
}
