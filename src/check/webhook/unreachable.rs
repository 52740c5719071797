use super::backend::{blame, is_completed_at_run_time};
use crate::{
    check::{Check, Facts, Outcome},
    evidence::probe::Answer,
    model::{Depth, Finding, Phase, Symptom, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "webhook/unreachable",
    depth: Depth::Api,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "The API server cannot call a webhook or aggregated API",
    cause: "A real call failed, and no other check knows why. Requests that need the hook fail, or go through \
            unchecked if its failure policy is Ignore.",
    remediation: "follow the API server's words from the Service to the pod and its certificate",
    rule,
};

/// The probe calls the hooks that the stack ships, and those that it registers at run time.
fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for owner in Webhook::owners(facts.world) {
        let mut failed = Vec::new();
        for hook in Webhook::of(owner) {
            let has_stand_in = || {
                facts.setting.depth < Depth::Pods
                    && (facts.stand_ins.supplied.contains(owner.id()) || is_completed_at_run_time(facts, &hook))
            };
            match facts.probe.call_of(&hook).map(|call| &call.answer) {
                None | Some(Answer::Unused(_)) => {}
                Some(Answer::Untried(reason)) => out.not_checked(format!("{}: {reason}", hook.name)),
                Some(_) if facts.stand_ins.unfollowed.contains(owner.id()) => {
                    out.not_checked(format!("no stand-in can play the server of {}", owner.id()));
                }
                Some(_) if has_stand_in() => {
                    out.not_checked(format!("{} is completed at run time, which needs running pods", owner.id()));
                }
                Some(Answer::Failed(words)) => failed.push((hook, words)),
                Some(Answer::Answered | Answer::Denied(_)) => out.judged(),
            }
        }
        let Some((hook, words)) = failed.first().cloned() else { continue };
        let mut finding = Finding::error(format!("the API server cannot call {} of {}", hook.name, owner.id()))
            .at(&hook.client)
            .observed(words)
            .symptom(Symptom::Unreachable(owner.id().clone()));
        if let Some(service) = hook.service_in_url() {
            // One that is registered at run time has no line of its own.
            finding.source = finding.source.or_else(|| facts.written(&service, "/metadata/name")?.source());
            finding = finding
                .related(&service)
                .alike_in(&service)
                .help("give `clientConfig.service` in place of `url`: the API server does not use the cluster's DNS");
        }
        let hooks: Vec<_> = failed.into_iter().map(|(hook, _)| hook).collect();
        out.report(blame(finding, facts, &hooks, &[]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, all, judge, stack_fixture::StackFixture},
        evidence::{Evidence, install::NotReadyReason, probe::WebhookCall},
    };

    fn called(mut evidence: Evidence, answer: Answer) -> Evidence {
        evidence.probe.hooks =
            Webhook::all(&evidence.stack()).map(|hook| WebhookCall::new(&hook, answer.clone())).collect();
        evidence
    }

    fn failed(evidence: Evidence) -> Evidence {
        called(evidence, Answer::Failed("connection refused".into()))
    }

    #[test]
    fn a_failed_call_is_quoted() {
        assert_eq!(CHECK.fires(&failed(StackFixture::sound().installed())).observed.unwrap(), "connection refused");
    }

    #[test]
    fn a_server_that_never_started_is_the_only_finding() {
        let evidence = failed(StackFixture::sound().unsettled(NotReadyReason::NotReady, "0 of 1 replicas"));
        let findings = judge(&evidence, &all()).findings;
        assert_eq!(findings.iter().map(|finding| &finding.check).collect::<Vec<_>>(), ["install/unsettled"]);
    }

    #[test]
    fn a_denial_is_an_answer() {
        assert_eq!(
            CHECK.status(&called(StackFixture::sound().installed(), Answer::Denied("no".into()))),
            Status::Passed
        );
    }
}
