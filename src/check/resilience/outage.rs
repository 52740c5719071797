use crate::{
    check::{
        Check, Facts, Outcome,
        scenario::steps::{self, Place},
    },
    evidence::{
        resilience::Shake,
        scenario::{Repeat, StepKind, StepOutcome, StepRecord},
    },
    model::{Depth, Phase, Severity, Symptom},
};

pub const CHECK: Check = Check {
    id: "resilience/outage",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "A step that had passed fails after a restart, a renewal or a deletion",
    cause: "The read-only steps at the end of a scenario are repeated, and get 30 s to pass again. A request that is \
            answered otherwise, or an assertion that no longer holds, may be about state that is not meant to last, and \
            is a warning. So is a webhook that fails for a moment while its certificate is renewed.",
    remediation: "keep what must last in the cluster or on a volume, and let clients reconnect",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for Repeat { shake, scenario, after, attempts, failures, first_failure, .. } in &facts.scenarios.repeats {
        // A step that failed beforehand has its finding, and says nothing of this.
        let Some(shake) = shake.filter(|_| !matches!(after.outcome, StepOutcome::NotChecked(_))) else { continue };
        out.judged();
        let (title, kind) = (&after.title, after.kind);
        let (message, failure, is_grave) = match (&after.outcome, first_failure) {
            (StepOutcome::Failed(failure), _) => {
                let is_grave = failure.unanswered || matches!(kind, StepKind::Reject | StepKind::Infer);
                (format!("{title} fails after {shake}: {}", failure.summary), failure, is_grave)
            }
            // Only a renewal takes nothing away.
            (_, Some(failure)) if shake == Shake::Rotation && kind == StepKind::Reject => (
                format!("{title} failed {failures} of {attempts} times while {shake}: {}", failure.summary),
                failure,
                false,
            ),
            _ => continue,
        };
        let mut finding = steps::failed(message, failure).key(format!("{shake:?}"));
        finding.severity = if is_grave { Severity::Error } else { Severity::Warning };
        let step = StepRecord { outcome: StepOutcome::Passed, ..after.clone() };
        out.report(Place { scenario, step: &step }.pin(finding).phase(Phase::Resilience).symptom(Symptom::Shaken));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::shaken, *};
    use crate::{check::Status, evidence::scenario::Failure};

    #[rstest]
    #[case::down_for_a_moment(Shake::Restart, StepKind::Reject, None, Status::Passed)]
    #[case::for_no_reason(Shake::Rotation, StepKind::Reject, None, Status::Warned)]
    #[case::for_good(Shake::Restart, StepKind::Infer, Some("HTTP 503"), Status::Failed)]
    #[case::has_forgotten(Shake::Restart, StepKind::Http, Some("the reply's JSON does not match"), Status::Warned)]
    fn what_lasts_counts(
        #[case] shake: Shake,
        #[case] kind: StepKind,
        #[case] after: Option<&str>,
        #[case] status: Status,
    ) {
        let mut evidence = shaken(|_| ());
        evidence.scenarios.repeats.push(Repeat {
            phase: Phase::Resilience,
            shake: Some(shake),
            scenario: "iris".into(),
            after: steps::step(kind, after),
            attempts: 4,
            failures: 1,
            first_failure: Some(Failure::new("refused")),
        });
        assert_eq!(CHECK.status(&evidence), status);
    }
}
