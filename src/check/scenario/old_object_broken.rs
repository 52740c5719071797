use super::steps;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::scenario::StepOutcome,
    model::{Depth, Phase},
};

pub const CHECK: Check = Check {
    id: "upgrade/old-object-broken",
    depth: Depth::Api,
    needs: Some(Phase::Upgrade),
    reads: Check::STATE,
    summary: "An object made under the previous release stops being ready, editable or deletable",
    cause: "Users' objects outlive releases. A stricter schema or webhook, a failing conversion or a changed \
            controller can leave one that a scenario made in `beforeUpgrade` broken, with no way to mend or remove it.",
    remediation: "validate only the fields that an update changes, and migrate old objects in the controller",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for old in &facts.scenarios.old_objects {
        match &old.outcome {
            StepOutcome::Skipped => {}
            StepOutcome::Passed => out.judged(),
            StepOutcome::NotChecked(reason) => out.not_checked(reason),
            StepOutcome::Failed(failure) => {
                let finding = steps::failed(format!("after the upgrade, {} {}", old.id, failure.summary), failure);
                out.report(finding.about(&old.id).source(old.source.clone()).phase(Phase::Upgrade));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::Status,
        evidence::scenario::{Failure, OldObject},
        model::ObjectId,
    };

    #[rstest]
    #[case(StepOutcome::Failed(Failure::new("cannot be edited")), Status::Failed)]
    #[case(StepOutcome::NotChecked("a stand-in".into()), Status::NotChecked)]
    #[case(StepOutcome::Passed, Status::Passed)]
    fn an_old_object_is_judged(#[case] outcome: StepOutcome, #[case] status: Status) {
        let mut evidence = steps::run_with(Default::default());
        evidence.scenarios.old_objects.push(OldObject { id: ObjectId::core("Pod", "a", "b"), source: None, outcome });
        assert_eq!(CHECK.status(&evidence), status);
    }
}
