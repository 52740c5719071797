use crate::{
    check::{Check, Facts, Outcome},
    evidence::{Installer, Observation},
    model::{Depth, Finding, Object, Phase, Severity, Symptom, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "uninstall/leftover",
    depth: Depth::Api,
    needs: Some(Phase::Uninstall),
    reads: &[Observation::Installation, Observation::Objects, Observation::Removal],
    summary: "Something of the stack stays after it is removed",
    cause: "The uninstaller misses an object, or a controller made it without an owner. A webhook that stays refuses \
            the requests it covers, down to every new pod; an APIService that stays keeps namespaces from going.",
    remediation: "have the uninstaller delete it, or give it an owner reference to something that is deleted",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(uninstall) = &facts.uninstall else { return };
    out.judged();
    for object in super::leftovers(facts, uninstall).into_iter().filter(|object| !is_kept_on_purpose(facts, object)) {
        let stage = facts.stages.iter().position(|stage| stage.objects.contains(object.id()));
        let has_failed = uninstall.failures.iter().any(|failure| Some(failure.stage) == stage);
        let by_hook = facts.skipped_hook(&["pre-delete", "post-delete"], Some(object.id()).filter(|_| !has_failed));
        if let Some(reason) = by_hook {
            out.not_checked(reason);
            continue;
        }
        let hooks = Webhook::of(object);
        let pod_refusal = uninstall.pod_refusal.as_ref().filter(|words| {
            hooks.iter().any(|hook| words.contains(&format!("\"{}\"", hook.name)))
                || words.contains(&format!("'{}'", object.name()))
        });
        let (severity, effect) = match pod_refusal {
            Some(_) => (Severity::Error, ", and no pod can be created any more"),
            None if hooks.iter().any(Webhook::fails_closed) => (Severity::Error, ", and the API server still calls it"),
            None => (Severity::Warning, ""),
        };
        let mut finding = Finding::new(severity, format!("{} stays after the uninstall{effect}", object.id()));
        finding.observed = pod_refusal.cloned();
        if let Some(hook) = facts.stack.get(object.id()).filter(|own| own.is_helm_hook() && own.template().is_some()) {
            finding =
                finding.at(&hook.annotation("helm.sh/hook")).label("Helm never uninstalls a hook").alike_in("hooks");
            finding = finding
                .help("make it a plain object of the release, or give it `helm.sh/hook-delete-policy: hook-succeeded`");
        } else if let Some(stage) = stage.filter(|&stage| has_failed && facts.stages[stage].chart.is_some()) {
            finding = finding.symptom(Symptom::NotRemoved(stage));
        } else {
            finding = finding.symptom(Symptom::Left(object.id().clone()));
        }
        out.report(finding.about(object.id()));
    }
}

/// Helm keeps a chart's CRDs, and what asks to be kept.
fn is_kept_on_purpose(facts: &Facts<'_>, object: &Object) -> bool {
    let of_chart =
        facts.stages.iter().any(|stage| stage.installer == Installer::Helm && stage.objects.contains(object.id()));
    object.is_kept_by_helm() || (of_chart && object.is("CustomResourceDefinition"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::after, *};
    use crate::{
        check::{Status, fixtures},
        evidence::install::Uninstall,
    };

    const HOOK: &str = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, \
                        metadata: {name: inject}, webhooks: [{name: inject.shop.example}]}";

    fn leaving(yaml: &str, pod_refusal: Option<&str>) -> crate::evidence::Evidence {
        after(Uninstall {
            remaining: fixtures::objects(yaml),
            pod_refusal: pod_refusal.map(Into::into),
            ..Uninstall::default()
        })
    }

    #[rstest]
    #[case("{apiVersion: v1, kind: Secret, metadata: {name: a}}", None, Severity::Warning, "stays after the uninstall")]
    #[case(HOOK, None, Severity::Error, "still calls it")]
    #[case(
        HOOK,
        Some("failed calling webhook \"inject.shop.example\""),
        Severity::Error,
        "no pod can be created any more"
    )]
    fn a_leftover_is_as_grave_as_its_effect(
        #[case] yaml: &str,
        #[case] refusal: Option<&str>,
        #[case] severity: Severity,
        #[case] end: &str,
    ) {
        let finding = CHECK.fires(&leaving(yaml, refusal));
        assert_eq!(finding.severity, severity);
        assert!(finding.message.ends_with(end), "{}", finding.message);
    }

    #[test]
    fn what_asks_to_be_kept_passes() {
        let kept = "{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {helm.sh/resource-policy: keep}}}";
        assert_eq!(CHECK.status(&leaving(kept, None)), Status::Passed);
    }
}
