use super::steps;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::scenario::{StepKind, StepOutcome},
    model::{Depth, Phase},
};

pub const CHECK: Check = Check {
    id: "scenario/not-rejected",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "An object that must be refused is not, or not for its fault",
    cause: "A `reject` step's object was admitted, or refused with another message. A webhook that cannot be called \
            refuses good and bad objects alike, so that counts as a failure too.",
    remediation: "if the object was admitted, make the schema or the webhook reject it; else mend what the error names",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for place in steps::that_ran(facts, out, &[StepKind::Reject]) {
        out.judged();
        if let StepOutcome::Failed(failure) = &place.step.outcome {
            out.report(place.pin(steps::failed(failure.summary.clone(), failure)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        steps::{run_with, step},
        *,
    };
    use crate::check::Status;

    #[test]
    fn an_admitted_object_is_reported() {
        assert!(CHECK.fires(&run_with(step(StepKind::Reject, Some("it is admitted")))).message.contains("admitted"));
    }

    #[test]
    fn a_refused_object_passes() {
        assert_eq!(CHECK.status(&run_with(step(StepKind::Reject, None))), Status::Passed);
    }
}
