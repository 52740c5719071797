//! What the scenarios showed.

use serde::{Deserialize, Serialize};

use super::{inference::RoundTrip, resilience::Shake};
use crate::model::{ObjectId, Phase, Source};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScenarioEvidence {
    pub setup: Vec<StepRecord>,
    /// Those that were selected, in the suite's order.
    pub scenarios: Vec<ScenarioRecord>,
    /// The read-only steps that were repeated around an upgrade, the second install or a shake.
    pub repeats: Vec<Repeat>,
    /// The objects that were made under the previous release, as the upgrade left them.
    pub old_objects: Vec<OldObject>,
}

impl ScenarioEvidence {
    /// Every step of every scenario.
    pub fn steps(&self) -> impl Iterator<Item = (&ScenarioRecord, &StepRecord)> {
        self.scenarios.iter().flat_map(|scenario| scenario.steps.iter().map(move |step| (scenario, step)))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScenarioRecord {
    pub name: String,
    pub namespace: String,
    pub duration_ms: u64,
    /// Those of `beforeUpgrade` first.
    pub steps: Vec<StepRecord>,
}

impl ScenarioRecord {
    /// The outcome of its first failed step, else of its first unchecked one; skipped only if all were.
    pub fn outcome(&self) -> &StepOutcome {
        let rank = |outcome: &&StepOutcome| match outcome {
            StepOutcome::Failed(_) => 0,
            StepOutcome::NotChecked(_) => 1,
            StepOutcome::Passed => 2,
            StepOutcome::Skipped => 3,
        };
        self.steps.iter().map(|step| &step.outcome).min_by_key(rank).unwrap_or(&StepOutcome::Skipped)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    /// `apply`, `patch` or `delete`.
    #[default]
    Write,
    /// `assert` or `logs`.
    Wait,
    Reject,
    Http,
    Infer,
    Command,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StepRecord {
    pub title: String,
    pub kind: StepKind,
    pub source: Option<Source>,
    pub before_upgrade: bool,
    pub duration_ms: u64,
    pub outcome: StepOutcome,
    /// The object that it was about, where that is one.
    pub object: Option<ObjectId>,
    /// How the first request of an `http` step was let down, where that was more than a route on its way.
    pub first_failure: Option<String>,
    pub round_trip: Option<RoundTrip>,
    /// The test cases of a command's JUnit file.
    pub tests: Vec<TestCase>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepOutcome {
    Passed,
    /// Its `when` does not hold.
    #[default]
    Skipped,
    NotChecked(String),
    Failed(Failure),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Failure {
    /// What went wrong, in one line.
    pub summary: String,
    /// The cluster's own words: a refusal, a reply, the fields that differ, events and logs.
    pub observed: Option<String>,
    /// A request got no reply or a server's error, as opposed to the wrong reply.
    pub unanswered: bool,
    /// The workload whose pods cannot start, where that ended the step.
    pub workload: Option<Box<ObjectId>>,
    /// The CRD whose objects the API server could not list, where that ended the step.
    pub unserved: Option<Box<ObjectId>>,
}

impl Failure {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    pub fn observed(self, observed: impl Into<String>) -> Self {
        Self { observed: Some(observed.into()).filter(|text| !text.is_empty()), ..self }
    }
}

/// A test case of another test runner.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TestCase {
    pub class: String,
    pub name: String,
    pub duration_ms: u64,
    pub outcome: StepOutcome,
}

/// One step that had passed, repeated while the stack was installed over itself or shaken, and afterwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Repeat {
    /// `Upgrade`, `Reinstall` or `Resilience`.
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shake: Option<Shake>,
    pub scenario: String,
    /// The step as it ended after the phase.
    pub after: StepRecord,
    /// How often it was tried meanwhile, how often it failed, and how it first did.
    pub attempts: u32,
    pub failures: u32,
    pub first_failure: Option<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OldObject {
    pub id: ObjectId,
    /// The step that made it.
    pub source: Option<Source>,
    pub outcome: StepOutcome,
}
