//! Two checks, since a server may load a renewed certificate only when it restarts.

use crate::{
    check::{Check, Facts, Outcome},
    evidence::{
        probe::WebhookCall,
        resilience::{Resilience, Shake},
    },
    model::{Depth, Finding, Phase, Symptom, webhook::Webhook, wiring},
};

pub const AFTER_RESTART: Check = Check {
    id: "resilience/restart-breaks-webhook",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "A webhook that answered cannot be called after its pod restarts",
    cause: "The server makes itself a new certificate at each start and writes the `caBundle` only once, or does not \
            register again.",
    remediation: "keep the certificate in a Secret, or write the `caBundle` at every start",
    rule: |facts, out| rule(facts, out, Shake::Restart),
};

pub const AFTER_ROTATION: Check = Check {
    id: "resilience/rotation-breaks-webhook",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "A webhook that answered cannot be called after its certificate is renewed",
    cause: "Its `caBundle` was copied once and does not follow the Certificate, or the server keeps a certificate that \
            the bundle no longer trusts. cert-manager renews after 60 days by default, and the stack breaks then.",
    remediation: "inject the bundle with `cert-manager.io/inject-ca-from`, and have the server reload its certificate",
    rule: |facts, out| rule(facts, out, Shake::Rotation),
};

fn rule(facts: &Facts<'_>, out: &mut Outcome, shake: Shake) {
    let Some(shaken) = &facts.resilience else { return };
    let calls = if shake == Shake::Rotation { &shaken.rotation.hooks } else { &shaken.restart.hooks };
    for hook in facts.hooks().filter(|hook| facts.probe.call_of(hook).is_some_and(|call| call.answer.is_alive())) {
        if calls.iter().any(|call| call.is_to(&hook) && call.answer.is_alive()) {
            out.judged();
        }
        if shake == Shake::Rotation {
            shaken.rotation.unissued.iter().for_each(|id| out.not_checked(format!("{id} was not issued again")));
        }
        let Some((_, words)) = broken_by(facts, shaken, &hook).filter(|(cause, _)| *cause == shake) else { continue };
        let finding =
            Finding::error(format!("the API server cannot call {} of {} after {shake}", hook.name, hook.owner.id()));
        let finding = finding.at(&hook.client).key(hook.name).observed(words).alike_in(hook.service());
        let finding = if words.contains("x509") { finding } else { finding.symptom(Symptom::NotBack) };
        out.report(finding.explains(Symptom::Shaken).explains(Symptom::NotBack));
    }
}

/// The shake after which a hook could no longer be called, and the API server's words.
fn broken_by<'s>(facts: &Facts<'_>, shaken: &'s Resilience, hook: &Webhook<'_>) -> Option<(Shake, &'s str)> {
    let failure = |calls: &'s [WebhookCall]| calls.iter().find(|call| call.is_to(hook))?.answer.failure();
    if let Some(words) = failure(&shaken.rotation.hooks) {
        return Some((Shake::Rotation, words));
    }
    let words = failure(&shaken.restart.hooks)?;
    let backend = hook.service().and_then(|(service, port)| wiring::resolve(facts.world, &service, port).ok());
    let was_renewed =
        backend.is_some_and(|it| it.mounted_secrets().iter().any(|id| shaken.rotation.secrets.contains(id)));
    Some((if was_renewed && words.contains("x509") { Shake::Rotation } else { Shake::Restart }, words))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::{super::shaken, *};
    use crate::{check::Status, evidence::probe::Answer, model::ObjectId};

    #[rstest]
    #[case(None, "tls", [Status::Passed, Status::Passed])]
    #[case(Some("connection refused"), "tls", [Status::Passed, Status::Failed])]
    #[case(Some("x509: unknown authority"), "tls", [Status::Failed, Status::NotApplicable])]
    #[case(Some("x509: unknown authority"), "another", [Status::Passed, Status::Failed])]
    fn a_renewed_certificate_that_is_loaded_late_is_still_to_blame(
        #[case] failure: Option<&str>,
        #[case] renewed: &str,
        #[case] expected: [Status; 2],
    ) {
        let mut evidence = shaken(|it| {
            it.rotation.hooks.clone_from(&it.restart.hooks);
            it.rotation.secrets.push(ObjectId::core("Secret", "default", renewed));
            it.restart.hooks[0].answer = failure.map_or(Answer::Answered, |words| Answer::Failed(words.into()));
        });
        let volumes = json!([{"secret": {"secretName": "tls"}}]);
        let mount = |json: &mut serde_json::Value| {
            json.pointer_mut("/spec/template/spec").into_iter().for_each(|spec| spec["volumes"] = volumes.clone())
        };
        evidence.stages[0].edit(|object| Some(object.edited(mount)));
        assert_eq!([AFTER_ROTATION.status(&evidence), AFTER_RESTART.status(&evidence)], expected);
    }
}
