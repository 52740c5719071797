//! What the checks on steps share: going over them, and pinning a finding to one.

use crate::{
    check::{Facts, Outcome},
    evidence::scenario::{Failure, StepKind, StepOutcome, StepRecord},
    model::{Finding, Phase, Severity, Symptom},
};

/// A step, with the name of its scenario.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub scenario: &'a str,
    pub step: &'a StepRecord,
}

impl Place<'_> {
    pub fn pin(self, mut finding: Finding) -> Finding {
        let when = if self.step.before_upgrade { ", before the upgrade" } else { "" };
        finding.message = format!("{} (scenario {}{when})", finding.message, self.scenario);
        finding.object = self.step.object.clone();
        if let StepOutcome::Failed(Failure { workload: Some(workload), .. }) = &self.step.outcome
            && finding.severity == Severity::Error
        {
            finding = finding.symptom(Symptom::NotReady(*workload.clone()));
        }
        let key = format!("{}/{}/{}", self.scenario, self.step.title, finding.key);
        finding.source(self.step.source.clone()).phase(Phase::Scenarios).key(key)
    }
}

/// The steps of these kinds that ran. Those that could not are noted in `out`.
pub fn that_ran<'a>(facts: &'a Facts<'_>, out: &mut Outcome, kinds: &[StepKind]) -> Vec<Place<'a>> {
    let mut places = Vec::new();
    for (scenario, step) in facts.scenarios.steps().filter(|(_, step)| kinds.contains(&step.kind)) {
        match &step.outcome {
            StepOutcome::Skipped => {}
            StepOutcome::NotChecked(reason) => out.not_checked(format!("scenario {}: {reason}", scenario.name)),
            StepOutcome::Passed | StepOutcome::Failed(_) => places.push(Place { scenario: &scenario.name, step }),
        }
    }
    places
}

/// An error that carries a failure's words.
pub fn failed(message: String, failure: &Failure) -> Finding {
    let mut finding = Finding::error(message);
    finding.observed = failure.observed.clone();
    finding
}

/// A run whose one scenario, `iris`, has this one step.
#[cfg(test)]
pub fn run_with(step: StepRecord) -> crate::evidence::Evidence {
    let mut evidence = crate::check::fixtures::installed("{apiVersion: v1, kind: Namespace, metadata: {name: a}}");
    let scenario =
        crate::evidence::scenario::ScenarioRecord { name: "iris".into(), steps: vec![step], ..Default::default() };
    evidence.scenarios.scenarios.push(scenario);
    evidence
}

#[cfg(test)]
pub fn step(kind: StepKind, failure: Option<&str>) -> StepRecord {
    let outcome = failure.map_or(StepOutcome::Passed, |summary| StepOutcome::Failed(Failure::new(summary)));
    StepRecord { title: "the step".into(), kind, outcome, ..StepRecord::default() }
}
