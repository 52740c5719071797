use std::collections::BTreeSet;

use crate::{
    check::{
        Check, Facts, Outcome, identity,
        pods::{self, Cause},
        webhook::WebhookBackend,
    },
    evidence::install::NotReadyReason,
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/unsettled",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: Check::STATE,
    summary: "A workload, CRD or APIService is accepted and does not become Ready",
    cause: "The install reports success, and what it installed does not work. No other check knows more of the cause \
            than the cluster says. It is a warning if a later stage mends it: whoever waits for each stage waits for ever.",
    remediation: "see the event above; `--keep` leaves the cluster up for `kubectl describe`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    out.judged();
    let callees = WebhookBackend::all(facts);
    // OpenShift's own runtime would have added the entry, so that crash must stay a warning.
    let mut excused = pods::failing(facts);
    excused.retain(|failing| matches!(failing.cause, Cause::NoPasswdEntry { .. }));
    let is_excused = |id| excused.iter().any(|failing| failing.running.id() == id);
    for unsettled in pass.unsettled.iter().filter(|one| !identity::is_by_policy(&one.cause) && !is_excused(&one.object))
    {
        let (id, symptom) = (&unsettled.object, Symptom::NotReady(unsettled.object.clone()));
        let message = match unsettled.kind {
            NotReadyReason::PodsRefused => format!("the pods of {id} are refused"),
            NotReadyReason::PodsFailing => format!("the pods of {id} do not start"),
            NotReadyReason::NotReady => format!("{id} does not become Ready"),
            NotReadyReason::Stuck => format!("{id} is stuck in Terminating"),
        };
        let mut finding = Finding::error(message).about(id).observed(&unsettled.cause).phase(pass.phase);
        finding.explains = WebhookBackend::cut_off_by(&callees, id);
        out.report(finding.symptom(symptom));
    }
    let mut told: BTreeSet<_> = pass.unsettled.iter().map(|unsettled| &unsettled.object).collect();
    for (stage, late) in pass.passed_over.iter().filter(|(_, late)| told.insert(&late.object)) {
        let stage = facts.stages.get(*stage).map_or("its stage", |stage| &stage.name);
        let finding = Finding::warning(format!("{} becomes Ready only after a later stage than {stage}", late.object));
        let finding = finding.about(&late.object).observed(&late.cause).phase(pass.phase).key("late");
        out.report(finding.help("move what it needs into its own stage, or an earlier one"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[test]
    fn the_cause_is_quoted() {
        let finding = CHECK.fires(&StackFixture::sound().unsettled(NotReadyReason::PodsRefused, "exceeded quota"));
        assert_eq!(finding.observed.unwrap(), "exceeded quota");
    }

    #[test]
    fn what_a_later_stage_mends_is_a_warning() {
        let mut evidence = StackFixture::sound().unsettled(NotReadyReason::PodsRefused, "no such account");
        let pass = evidence.install.as_mut().unwrap();
        pass.passed_over.push((0, pass.unsettled.remove(0)));
        assert_eq!(CHECK.status(&evidence), Status::Warned);
    }

    #[test]
    fn a_settled_stack_passes() {
        assert_eq!(CHECK.status(&StackFixture::sound().installed()), Status::Passed);
    }
}
