//! Repeating a scenario's last read-only steps while a release is installed over the running one.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{
    context::{Context, Mode},
    error::ScenarioError,
    step::Placed,
};
use crate::{
    evidence::scenario::{Repeat, StepKind, StepOutcome, StepRecord},
    model::Phase,
};

const PAUSE: Duration = Duration::from_millis(100);
/// The most that one try takes meanwhile, and that a step gets before and afterwards, when all has settled.
const TRY: Duration = Duration::from_secs(15);
const SETTLED: Duration = Duration::from_secs(30);

pub struct Repeater<'c, 'a> {
    context: &'c Context<'a>,
    step: Placed<'a>,
    pub repeat: Repeat,
}

impl<'c, 'a> Repeater<'c, 'a> {
    /// One for each of the read-only steps at the end, given how the steps went.
    pub fn trailing(
        context: &'c Context<'a>,
        scenario: &str,
        phase: Phase,
        steps: &[Placed<'a>],
        records: &[StepRecord],
    ) -> Vec<Self> {
        let ran = steps.iter().zip(records).rev().filter(|(_, record)| !matches!(record.outcome, StepOutcome::Skipped));
        let mut repeaters: Vec<_> = (ran.take_while(|(placed, _)| placed.step.action.is_read_only()))
            .map(|(step, record)| {
                let after = StepRecord { round_trip: None, ..record.clone() };
                let repeat =
                    Repeat { phase, scenario: scenario.into(), after, attempts: 0, failures: 0, first_failure: None };
                Self { context, step: step.clone(), repeat }
            })
            .collect();
        repeaters.reverse();
        repeaters
    }

    fn is_live(&self) -> bool {
        matches!(self.repeat.after.outcome, StepOutcome::Passed)
    }

    fn is_request(&self) -> bool {
        matches!(self.repeat.after.kind, StepKind::Http | StepKind::Infer)
    }

    /// Keeps of one scenario's steps those that can be repeated together. Only a step that holds now can be said to be
    /// broken by what comes next: a later scenario may have undone it. An assertion that the scenario's own requests
    /// undo, such as that it has no pod, was about a moment and is left out.
    pub async fn rehearse(steps: Vec<Self>) -> Result<Vec<Self>, ScenarioError> {
        let last_request = steps.iter().rposition(|step| step.is_request() && step.is_live());
        let (mut kept, mut assertions) = (Vec::new(), Vec::new());
        let (waits, others): (Vec<_>, Vec<_>) =
            steps.into_iter().enumerate().partition(|(_, step)| step.repeat.after.kind == StepKind::Wait);
        for (index, mut step) in waits {
            let had_passed = step.is_live();
            let holds = step.still_holds().await?;
            match last_request {
                Some(_) if holds => assertions.push(step),
                Some(request) if had_passed && index < request => {}
                _ => kept.push(step),
            }
        }
        for (_, mut step) in others {
            step.still_holds().await?;
            kept.push(step);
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
            let record = self.context.run(&self.step, Mode::Glance, Some(TRY)).await?;
            self.repeat.attempts += 1;
            // A step that waits for one of several answers may get another at any time.
            if let StepOutcome::Failed(failure) = record.outcome
                && (failure.unanswered || !self.step.is_eventual())
            {
                self.repeat.failures += 1;
                self.repeat.first_failure.get_or_insert(failure);
            }
            let pause = if record.kind == StepKind::Wait { PAUSE * 5 } else { PAUSE };
            over.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        Ok(())
    }

    pub async fn after(&mut self) -> Result<(), ScenarioError> {
        if self.is_live() { self.again(Mode::Again).await } else { Ok(()) }
    }

    async fn again(&mut self, mode: Mode) -> Result<(), ScenarioError> {
        let limit = self.step.step.timeout.is_none().then_some(SETTLED);
        self.repeat.after = StepRecord { round_trip: None, ..self.context.run(&self.step, mode, limit).await? };
        Ok(())
    }
}
