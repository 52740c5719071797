use super::steps;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::scenario::{StepKind, StepOutcome},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "scenario/first-request-failed",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "An HTTP request succeeds only when it is tried again",
    cause: "The step has `eventually`, and its first request got no reply or a server's error. A user who sends one \
            request as soon as the stack says that it is ready sees that error.",
    remediation: "report readiness only once requests are served, or let the scenario `assert` readiness first",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for place in steps::that_ran(facts, out, &[StepKind::Http]) {
        let StepOutcome::Passed = place.step.outcome else { continue };
        out.judged();
        if let Some(first) = &place.step.first_failure {
            out.report(place.pin(Finding::warning(format!("{} failed at first", place.step.title)).observed(first)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        steps::{run_with, step},
        *,
    };
    use crate::{check::Status, evidence::scenario::StepRecord};

    #[test]
    fn only_a_request_that_was_repeated_warns() {
        let at_once = step(StepKind::Http, None);
        let later = StepRecord { first_failure: Some("HTTP 503".into()), ..at_once.clone() };
        assert_eq!(CHECK.status(&run_with(later)), Status::Warned);
        assert_eq!(CHECK.status(&run_with(at_once)), Status::Passed);
    }
}
