use crate::{
    check::{Check, Facts, Outcome},
    evidence::Observation,
    model::{Depth, Finding, Phase, Symptom, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "uninstall/failed",
    depth: Depth::Api,
    needs: Some(Phase::Uninstall),
    reads: &[Observation::Installation, Observation::Objects, Observation::Removal],
    summary: "The uninstaller fails, or a deletion is refused",
    cause: "The uninstall command or a Helm hook ends with an error, or a webhook or policy will not let an object go.",
    remediation: "delete custom resources first, then the webhooks, and their servers last",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(uninstall) = &facts.uninstall else { return };
    out.judged();
    for refusal in &uninstall.refusals {
        let mut finding = Finding::error(format!("{} cannot be deleted", refusal.object)).about(&refusal.object);
        let blamed = Webhook::all(facts.stack).find(|hook| hook.is_blamed_by(&refusal.status.message));
        finding.symptom = blamed.map(|hook| Symptom::Unreachable(hook.owner.id().clone()));
        out.report(finding.observed(&refusal.status.message));
    }
    for failure in &uninstall.failures {
        let Some(stage) = facts.stages.get(failure.stage) else { continue };
        let finding = Finding::error(format!("uninstalling {} fails", stage.name)).source(stage.source.clone());
        let blamed = Webhook::all(&stage.objects).find(|hook| hook.is_blamed_by(&failure.output));
        if let Some(reason) =
            blamed.as_ref().and_then(|hook| facts.skipped_hook(&["pre-delete"], Some(hook.owner.id())))
        {
            out.not_checked(reason);
            continue;
        }
        let symptom = Symptom::NotRemoved(failure.stage);
        out.report(finding.observed(&failure.output).key(&stage.name).symptom(symptom.clone()).explains(symptom));
    }
}

#[cfg(test)]
mod tests {
    use super::{super::after, *};
    use crate::{
        check::Status,
        evidence::install::{Failure, Uninstall},
    };

    #[test]
    fn an_uninstaller_that_fails_is_quoted() {
        let failures = vec![Failure { stage: 0, output: "exit status: 1".into(), healed: false }];
        assert_eq!(
            CHECK.fires(&after(Uninstall { failures, ..Uninstall::default() })).observed.unwrap(),
            "exit status: 1"
        );
    }

    #[test]
    fn one_that_succeeds_passes() {
        assert_eq!(CHECK.status(&after(Uninstall::default())), Status::Passed);
    }
}
