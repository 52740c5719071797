use super::admitted::is_by_policy;
use crate::{
    check::{Check, Facts, Outcome, webhook::WebhookBackend},
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "identity/pods-refused",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: Check::STATE,
    summary: "The cluster's security policy refuses a workload's pods",
    cause: "The policy judges a pod as it is after the mutating webhooks, so a template that is sound by itself can be \
            refused for a container that was injected into it.",
    remediation: "mend the container that the refusal names, in the template or in whatever injects it",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    if facts.workloads().next().is_some() {
        out.judged();
    }
    let callees = WebhookBackend::all(facts);
    for refused in pass.unsettled.iter().filter(|one| is_by_policy(&one.cause)) {
        let (id, symptom) = (&refused.object, Symptom::NotReady(refused.object.clone()));
        let mut finding = Finding::error(format!("the pods of {id} are refused")).about(id).observed(&refused.cause);
        finding.explains = WebhookBackend::cut_off_by(&callees, id);
        out.report(finding.phase(pass.phase).symptom(symptom));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, stack_fixture::StackFixture},
        evidence::install::NotReadyReason,
    };

    #[rstest]
    #[case("violates PodSecurity \"restricted:latest\": container \"injected\"", Status::Failed)]
    #[case("unable to validate against any security context constraint", Status::Failed)]
    #[case("exceeded quota", Status::Passed)]
    fn only_refusals_by_policy_count(#[case] cause: &str, #[case] expected: Status) {
        assert_eq!(CHECK.status(&StackFixture::sound().unsettled(NotReadyReason::PodsRefused, cause)), expected);
    }
}
