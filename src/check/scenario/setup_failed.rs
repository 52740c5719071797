use super::steps;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::scenario::StepOutcome,
    model::{Depth, Phase},
};

pub const CHECK: Check = Check {
    id: "scenario/setup-failed",
    depth: Depth::Api,
    needs: Some(Phase::Setup),
    reads: &[],
    summary: "A step of `setup` fails, so no scenario can run",
    cause: "What `setup` makes is not judged, but the scenarios rest on it. A run in which none of them could start \
            must not pass.",
    remediation: "mend the step, or the part of the stack that it uses",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for step in &facts.scenarios.setup {
        match &step.outcome {
            StepOutcome::Skipped => {}
            StepOutcome::Passed => out.judged(),
            StepOutcome::NotChecked(reason) => out.not_checked(reason),
            StepOutcome::Failed(failure) => {
                let finding = steps::failed(format!("setup: {}: {}", step.title, failure.summary), failure);
                out.report(finding.source(step.source.clone()).key(&step.title));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{check::Status, evidence::scenario::StepKind};

    #[rstest]
    #[case(Some("refused"), Status::Failed)]
    #[case(None, Status::Passed)]
    fn a_failed_setup_fails_the_run(#[case] failure: Option<&str>, #[case] status: Status) {
        let mut evidence = steps::run_with(Default::default());
        evidence.scenarios.setup.push(steps::step(StepKind::Write, failure));
        assert_eq!(CHECK.status(&evidence), status);
    }
}
