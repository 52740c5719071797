use super::steps;
use crate::{
    check::{Check, Facts, Outcome, gist, logs},
    evidence::scenario::{StepKind, StepOutcome, TestCase},
    model::{Depth, Finding, ObjectId, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "scenario/step-failed",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A step of a scenario fails",
    cause: "The stack does not do what the suite says that it does: an object is refused or never comes to match, a \
            request gets the wrong reply, a log lacks a line, or a command or one of its tests fails.",
    remediation: "mend the stack, or the step if it expects the wrong thing; `--keep` leaves the cluster to look at",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let kinds = [StepKind::Write, StepKind::Wait, StepKind::Http, StepKind::Infer, StepKind::Command];
    for place in steps::that_ran(facts, out, &kinds) {
        out.judged();
        // The inference checks say more about a round trip that failed.
        let of_trip = place.step.round_trip.as_ref().and_then(|trip| trip.failure());
        let (StepOutcome::Failed(failure), None) = (&place.step.outcome, of_trip) else { continue };
        let failed_test = |test: &TestCase| match &test.outcome {
            StepOutcome::Failed(failure) => {
                let finding = steps::failed(format!("the test {} fails: {}", test.name, failure.summary), failure);
                Some(finding.key(format!("{}/{}", test.class, test.name)))
            }
            _ => None,
        };
        let mut findings: Vec<Finding> = place.step.tests.iter().filter_map(failed_test).collect();
        if findings.is_empty() {
            let finding = steps::failed(format!("{}: {}", place.step.title, failure.summary), failure);
            // How a command ended says little. What it printed last tells one failure from another.
            let printed = failure.observed.as_deref().filter(|_| place.step.kind == StepKind::Command);
            let finding = finding.causes(printed.into_iter().flat_map(gist));
            let said = failure.observed.as_deref().filter(|_| place.step.kind == StepKind::Write).unwrap_or_default();
            let down = facts.hooks().find(|hook| hook.is_blamed_by(said) && facts.probe.failure_of(hook).is_some());
            findings.push(match &place.step.object {
                _ if let Some(hook) = down => finding.symptom(Symptom::Unreachable(hook.owner.id().clone())),
                Some(object) if place.step.kind == StepKind::Write && is_stuck(facts, object) => {
                    finding.symptom(Symptom::Left(object.clone()))
                }
                Some(object) if place.step.kind != StepKind::Http => {
                    logs::attach(finding, facts, object, facts.runtime.at_rest)
                }
                _ => finding,
            });
        }
        findings.into_iter().for_each(|finding| out.report(place.pin(finding)));
    }
}

fn is_stuck(facts: &Facts<'_>, id: &ObjectId) -> bool {
    let mut deletions =
        facts.resilience.iter().flat_map(|shaken| &shaken.removal).flat_map(|removal| &removal.deletions);
    facts.live.get(id).is_some_and(|live| live.is_deleted())
        && deletions.any(|one| one.object.id() == id && !one.held_by.is_empty())
}

#[cfg(test)]
mod tests {
    use super::{
        steps::{run_with, step},
        *,
    };
    use crate::{
        check::Status,
        evidence::scenario::{Failure, StepRecord},
    };

    #[test]
    fn a_failed_step_is_named_with_its_scenario() {
        let finding = CHECK.fires(&run_with(step(StepKind::Wait, Some("nothing matches"))));
        assert_eq!(finding.message, "the step: nothing matches (scenario iris)");
    }

    #[test]
    fn a_command_is_reported_by_its_failed_tests() {
        let test = |name: &str, outcome| TestCase { name: name.into(), outcome, ..TestCase::default() };
        let tests = vec![test("a", StepOutcome::Passed), test("b", StepOutcome::Failed(Failure::new("1 != 2")))];
        let finding = CHECK.fires(&run_with(StepRecord { tests, ..step(StepKind::Command, Some("exit 1")) }));
        assert_eq!(finding.message, "the test b fails: 1 != 2 (scenario iris)");
    }

    #[test]
    fn only_a_step_that_ran_passes() {
        let unchecked = StepRecord { outcome: StepOutcome::NotChecked("no pods".into()), ..StepRecord::default() };
        assert_eq!(CHECK.status(&run_with(unchecked)), Status::NotChecked);
        assert_eq!(CHECK.status(&run_with(StepRecord::default())), Status::NotApplicable);
        assert_eq!(CHECK.status(&run_with(step(StepKind::Write, None))), Status::Passed);
    }
}
