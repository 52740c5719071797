//! One rule under two ids, since an outage is the same fault whichever release is installed over the running one.

use super::steps::{self, Place};
use crate::{
    check::{Check, Facts, Outcome},
    evidence::scenario::{Repeat, StepKind, StepOutcome, StepRecord},
    model::{Depth, Finding, Phase, Severity, Symptom},
};

pub const ON_REINSTALL: Check = Check {
    id: "idempotency/outage",
    depth: Depth::Api,
    needs: Some(Phase::Reinstall),
    reads: Check::STATE,
    summary: "Installing the same release again breaks what worked",
    cause: "The read-only steps at the end of a scenario passed, and failed during or after the second install. It \
            restarts a pod, or overwrites something that was filled in at run time, such as a CA bundle.",
    remediation: "leave out of the manifests what controllers fill in, so that a second install changes nothing",
    rule: |facts, out| rule(facts, out, Phase::Reinstall, "the second install"),
};

pub const ON_UPGRADE: Check = Check {
    id: "upgrade/outage",
    depth: Depth::Api,
    needs: Some(Phase::Upgrade),
    reads: Check::STATE,
    summary: "Requests fail during an upgrade",
    cause: "The read-only steps at the end of a scenario's `beforeUpgrade` passed, and failed during or after the \
            upgrade. Old pods stop before new ones serve, or a route or certificate is replaced with a gap.",
    remediation: "roll out with `maxUnavailable: 0` and a readiness probe, and let old pods finish their requests",
    rule: |facts, out| rule(facts, out, Phase::Upgrade, "the upgrade"),
};

fn rule(facts: &Facts<'_>, out: &mut Outcome, phase: Phase, event: &str) {
    // A stack that drops one request in a hundred does so with or without an install that changes nothing.
    let is_idle = phase == Phase::Reinstall && facts.second_install_changed_nothing();
    for repeat in facts.scenarios.repeats.iter().filter(|repeat| repeat.phase == phase) {
        if let StepOutcome::NotChecked(reason) = &repeat.after.outcome {
            out.not_checked(format!("scenario {}: {reason}", repeat.scenario));
        }
        out.judged();
        let has_lasted = matches!(repeat.after.outcome, StepOutcome::Failed(_));
        if let Some(finding) = outage(repeat, event).filter(|_| has_lasted || !is_idle) {
            // An outage is a fault of its own, whatever caused it.
            let step = StepRecord { before_upgrade: false, outcome: StepOutcome::Passed, ..repeat.after.clone() };
            out.report(Place { scenario: &repeat.scenario, step: &step }.pin(finding).phase(phase));
        }
    }
}

fn outage(Repeat { after, attempts, failures, first_failure, .. }: &Repeat, event: &str) -> Option<Finding> {
    let title = &after.title;
    if let StepOutcome::Failed(failure) = &after.outcome {
        return Some(steps::failed(format!("{title} fails after {event}: {}", failure.summary), failure));
    }
    let first = first_failure.as_ref()?;
    let message = format!("{title} failed {failures} of {attempts} times during {event}: {}", first.summary);
    let mut finding = steps::failed(message, first);
    if after.kind == StepKind::Wait {
        // A status that flickers lets no request down.
        finding.severity = Severity::Warning;
        // Whether a look falls into the moment in which a CRD is overwritten is chance. That it is, is not.
        finding.symptom = first.unserved.clone().map(|crd| Symptom::Changed(*crd));
    }
    Some(finding)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{check::Status, evidence::scenario::Failure};

    fn repeat(phase: Phase, kind: StepKind, during: Option<&str>, after: Option<&str>) -> Repeat {
        let (after, first_failure) = (steps::step(kind, after), during.map(Failure::new));
        Repeat {
            phase,
            shake: None,
            scenario: "iris".into(),
            after,
            attempts: 4,
            failures: during.is_some().into(),
            first_failure,
        }
    }

    #[rstest]
    #[case(None, Status::Passed)]
    #[case(Some("HTTP 503"), Status::Failed)]
    fn an_install_that_changed_nothing_dropped_no_request(#[case] after: Option<&str>, #[case] status: Status) {
        let mut evidence = steps::run_with(steps::step(StepKind::Http, None));
        evidence.scenarios.repeats.push(repeat(Phase::Reinstall, StepKind::Http, Some("cut off"), after));
        assert_eq!(ON_REINSTALL.status(&evidence), status);
    }

    #[rstest]
    #[case(StepKind::Http, None, None, Status::Passed)]
    #[case(StepKind::Http, Some("HTTP 503"), None, Status::Failed)]
    #[case(StepKind::Wait, Some("not ready"), None, Status::Warned)]
    #[case(StepKind::Wait, None, Some("not ready"), Status::Failed)]
    fn a_repeat_is_judged_under_the_id_of_its_phase(
        #[values((Phase::Reinstall, ON_REINSTALL, ON_UPGRADE), (Phase::Upgrade, ON_UPGRADE, ON_REINSTALL))] of: (
            Phase,
            Check,
            Check,
        ),
        #[case] kind: StepKind,
        #[case] during: Option<&str>,
        #[case] after: Option<&str>,
        #[case] status: Status,
    ) {
        let (phase, own, other) = of;
        let mut evidence = steps::run_with(steps::step(kind, None));
        evidence.scenarios.repeats.push(repeat(phase, kind, during, after));
        let conflict = crate::check::fixtures::conflict(&evidence, "injector", "caBundle");
        evidence.reinstall.as_mut().unwrap().interventions.push(conflict);
        assert_eq!((own.status(&evidence), other.status(&evidence)), (status, Status::NotApplicable));
    }
}
