use super::already_exists::{is_the_cause, says_so};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, ObjectId, Phase, Severity, Symptom},
};

pub const CHECK: Check = Check {
    id: "idempotency/refused",
    depth: Depth::Api,
    needs: Some(Phase::Reinstall),
    reads: Check::STATE,
    summary: "The second install fails where the first did not",
    cause: "Something that the cluster or the stack did after the first install is in the way of the same files. \
            Whoever runs the installer again, and every GitOps tool, meets this.",
    remediation: "ship only fields that stay as they were written, and let the installer take what exists",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.reinstall else { return };
    out.judged();
    let severity = |healed| if healed { Severity::Warning } else { Severity::Error };
    let outcome = |healed| if healed { "needs a retry" } else { "fails" };
    for refusal in facts
        .new_refusals()
        .chain(facts.healed(pass))
        .filter(|r| !is_the_cause(&r.status) && !facts.was_refused(&r.object))
    {
        let message = format!("a second install {} for {}", outcome(refusal.healed), refusal.object);
        let finding =
            Finding::new(severity(refusal.healed), message).about(&refusal.object).observed(&refusal.status.message);
        out.report(finding.symptom(Symptom::Refused(refusal.object.clone())));
    }
    for failure in pass
        .bare_failures()
        .filter(|f| (facts.was_healed(f) || !(f.healed || says_so(&f.output))) && !facts.failed_at_first(f.stage))
    {
        let Some(stage) = facts.stages.get(failure.stage) else { continue };
        let finding = Finding::new(
            severity(failure.healed),
            format!("installing {} again {}", stage.name, outcome(failure.healed)),
        );
        out.report(finding.source(stage.source.clone()).observed(&failure.output).key(&stage.name));
    }
    let was_unsettled =
        |id: &ObjectId| facts.install.iter().flat_map(|first| &first.unsettled).any(|first| first.object == *id);
    for unsettled in pass.unsettled.iter().filter(|unsettled| !was_unsettled(&unsettled.object)) {
        let finding = Finding::error(format!("{} is no longer ready after a second install", unsettled.object));
        let symptom = Symptom::NotReady(unsettled.object.clone());
        out.report(finding.about(&unsettled.object).observed(&unsettled.cause).key("unsettled").symptom(symptom));
    }
}

#[cfg(test)]
mod tests {
    use super::{super::second_install::sample::second, *};
    use crate::check::{Status, fixtures};

    fn refused_again() -> crate::evidence::Evidence {
        let mut evidence = fixtures::installed("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}");
        second(&mut evidence).refusals = vec![fixtures::refusal(&evidence, "data", "spec is immutable after creation")];
        evidence
    }

    #[test]
    fn a_new_refusal_is_an_error() {
        let finding = CHECK.fires(&refused_again());
        assert_eq!((finding.severity, finding.phase), (Severity::Error, Phase::Reinstall));
    }

    #[test]
    fn what_was_refused_the_first_time_is_not_reported_twice() {
        let mut evidence = refused_again();
        evidence.install = evidence.reinstall.clone();
        assert_eq!(CHECK.status(&evidence), Status::NotChecked, "nothing was installed");
        evidence
            .stages
            .push(crate::check::fixtures::stage("{apiVersion: v1, kind: Namespace, metadata: {name: taken}}"));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }
}
