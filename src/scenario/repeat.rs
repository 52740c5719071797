//! Repeating a scenario's last read-only steps while a release is installed over the running one, or the stack is shaken.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{
    context::{Context, Mode},
    error::ScenarioError,
    step::Placed,
};
use crate::{
    evidence::{
        resilience::Shake,
        scenario::{Failure, Repeat, StepKind, StepOutcome, StepRecord},
    },
    host::{Wait, timeouts},
    model::Phase,
};

const PAUSE: Duration = Duration::from_millis(100);

pub struct Repeater<'c, 'a> {
    context: &'c Context<'a>,
    step: Placed<'a>,
    pub repeat: Repeat,
}

fn is_request(record: &StepRecord) -> bool {
    matches!(record.kind, StepKind::Http | StepKind::Infer)
}

/// Of steps that have just run, the places of the read-only ones at the end. An assertion that a later request has
/// undone, such as that there is no pod, was about a moment and is left out.
pub async fn trailing(
    context: &Context<'_>,
    steps: &[Placed<'_>],
    records: &[StepRecord],
) -> Result<Vec<usize>, ScenarioError> {
    let ran = (0..steps.len()).rev().filter(|&index| !matches!(records[index].outcome, StepOutcome::Skipped));
    let has_passed = |record: &StepRecord| matches!(record.outcome, StepOutcome::Passed);
    let mut places = Vec::new();
    for index in ran.take_while(|&index| steps[index].step.action.is_read_only()).collect::<Vec<_>>() {
        let may_be_undone = records[index].kind == StepKind::Wait
            && records[index..].iter().any(|later| is_request(later) && has_passed(later));
        if !may_be_undone || has_passed(&context.run(&steps[index], Mode::Glance, Some(timeouts().listening)).await?) {
            places.insert(0, index);
        }
    }
    Ok(places)
}

impl<'c, 'a> Repeater<'c, 'a> {
    /// `record` tells how the step went.
    pub fn new(
        context: &'c Context<'a>,
        scenario: &str,
        phase: Phase,
        shake: Option<Shake>,
        step: Placed<'a>,
        record: &StepRecord,
    ) -> Self {
        let after = StepRecord { round_trip: None, ..record.clone() };
        let repeat =
            Repeat { phase, shake, scenario: scenario.into(), after, attempts: 0, failures: 0, first_failure: None };
        Self { context, step, repeat }
    }

    fn is_live(&self) -> bool {
        matches!(self.repeat.after.outcome, StepOutcome::Passed)
    }

    /// Keeps of one scenario's steps those that can be repeated together. Only a step that holds now can be said to be
    /// broken by what comes next: a later scenario may have undone it. An assertion that the scenario's own requests
    /// undo is left out.
    pub async fn rehearse(steps: Vec<Self>) -> Result<Vec<Self>, ScenarioError> {
        let has_request = steps.iter().any(|step| is_request(&step.repeat.after));
        let (mut kept, mut assertions) = (Vec::new(), Vec::new());
        let (waits, others): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|step| step.repeat.after.kind == StepKind::Wait);
        for mut step in waits.into_iter().chain(others) {
            let is_open = step.still_holds().await? && has_request && step.repeat.after.kind == StepKind::Wait;
            if is_open { assertions.push(step) } else { kept.push(step) }
        }
        for mut step in assertions {
            if step.still_holds().await? {
                kept.push(step);
            }
        }
        Ok(kept)
    }

    async fn still_holds(&mut self) -> Result<bool, ScenarioError> {
        if self.is_live() {
            self.again(if self.step.is_eventual() { Mode::Again } else { Mode::Glance }).await?;
        }
        let after = &mut self.repeat.after;
        if let StepOutcome::Failed(_) = after.outcome {
            after.outcome = StepOutcome::NotChecked(format!("`{}` failed beforehand", after.title));
        }
        Ok(self.is_live())
    }

    pub async fn until(&mut self, over: &CancellationToken) -> Result<(), ScenarioError> {
        while self.is_live() && !over.is_cancelled() {
            let record = self.context.run(&self.step, Mode::Glance, Some(timeouts().listening)).await?;
            self.repeat.attempts += 1;
            // A step that waits for one of several answers may get another at any time.
            if let StepOutcome::Failed(failure) = record.outcome
                && (failure.unanswered || !self.step.is_eventual())
            {
                self.count(failure);
            }
            let pause = if record.kind == StepKind::Wait { PAUSE * 5 } else { PAUSE };
            over.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        Ok(())
    }

    /// After a shake even a step that does not wait is tried again, since routes take their time to follow.
    pub async fn after(&mut self, limit: Duration) -> Result<(), ScenarioError> {
        if !self.is_live() {
            return Ok(());
        }
        if self.repeat.shake.is_none() {
            self.again(Mode::Again).await?;
            // One lost request is counted, but does not show that an outage lasts.
            if let StepOutcome::Failed(failure) = &self.repeat.after.outcome
                && is_request(&self.repeat.after)
                && !self.step.is_eventual()
            {
                self.repeat.attempts += 1;
                self.count(failure.clone());
                self.again(Mode::Again).await?;
            }
            return Ok(());
        }
        let limit = limit.min(timeouts().answer);
        let mut wait = Wait::polling_slowly(limit);
        loop {
            self.repeat.after =
                StepRecord { round_trip: None, ..self.context.run(&self.step, Mode::Again, Some(limit)).await? };
            if !matches!(self.repeat.after.outcome, StepOutcome::Failed(_)) || !wait.again().await {
                return Ok(());
            }
        }
    }

    fn count(&mut self, failure: Failure) {
        self.repeat.failures += 1;
        self.repeat.first_failure.get_or_insert(failure);
    }

    async fn again(&mut self, mode: Mode) -> Result<(), ScenarioError> {
        let limit = self.step.step.timeout.is_none().then_some(timeouts().answer);
        self.repeat.after = StepRecord { round_trip: None, ..self.context.run(&self.step, mode, limit).await? };
        Ok(())
    }
}
