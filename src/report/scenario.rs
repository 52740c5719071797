//! Scenarios and inference calls, as far as a report tells of them.

use serde::{Deserialize, Serialize};

use crate::{
    check::Status,
    evidence::scenario::{ScenarioEvidence, StepOutcome},
};

/// A scenario, one of its steps, or a test case of another runner that a step ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub name: String,
    pub status: Status,
    pub reason: Option<String>,
    pub seconds: f64,
    /// A scenario's steps, or a step's test cases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Trial>,
}

impl Trial {
    pub(super) fn with_parts(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.steps)
    }

    /// One for each scenario.
    pub(super) fn all(evidence: &ScenarioEvidence) -> Vec<Self> {
        let trial = |name: &str, outcome: &StepOutcome, ms: u64, steps| {
            let (status, reason) = match outcome {
                StepOutcome::Passed => (Status::Passed, None),
                StepOutcome::Skipped => (Status::NotApplicable, None),
                StepOutcome::NotChecked(reason) => (Status::NotChecked, Some(reason)),
                StepOutcome::Failed(failure) => (Status::Failed, Some(&failure.summary)),
            };
            Self { name: name.into(), status, reason: reason.cloned(), seconds: ms as f64 / 1000.0, steps }
        };
        let scenarios = evidence.scenarios.iter().map(|scenario| {
            let steps = scenario.steps.iter().map(|step| {
                let tests = step.tests.iter().map(|test| {
                    let name = format!("{} {}", test.class, test.name);
                    trial(name.trim(), &test.outcome, test.duration_ms, Vec::new())
                });
                trial(&step.title, &step.outcome, step.duration_ms, tests.collect())
            });
            trial(&scenario.name, scenario.outcome(), scenario.duration_ms, steps.collect())
        });
        scenarios.collect()
    }
}

/// One input, sent to one model in one protocol.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InferenceCall {
    pub scenario: String,
    pub model: String,
    pub protocol: String,
    /// What was wrong with the answer, if anything.
    pub complaint: Option<String>,
    /// How long each attempt took.
    pub latencies_ms: Vec<u64>,
    /// What was wrong with the first attempt, if there were more.
    pub first_failure: Option<String>,
}

impl InferenceCall {
    pub(super) fn all(evidence: &ScenarioEvidence) -> Vec<Self> {
        let trips = evidence.steps().filter_map(|(scenario, step)| Some((scenario, step.round_trip.as_ref()?)));
        let calls = trips.flat_map(|(scenario, trip)| {
            trip.calls.iter().map(move |call| Self {
                scenario: scenario.name.clone(),
                model: trip.model.clone(),
                protocol: call.to_string(),
                complaint: trip.complaint(call),
                latencies_ms: call.latencies_ms.clone(),
                first_failure: call.first_failure.clone(),
            })
        });
        calls.collect()
    }
}
