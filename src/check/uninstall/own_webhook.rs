use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Object, Symptom, admission::Request, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "uninstall/own-webhook",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "`helm uninstall` runs into the chart's own webhook",
    cause: "Helm 3 deletes Services first and webhook configurations last, so a webhook for DELETE that fails closed \
            rejects the rest of the uninstall. Helm 4 deletes webhooks first: a stack that asks for it is not judged.",
    remediation: "leave the release's own objects out with an `objectSelector`, or delete the webhook in a pre-delete hook",
    rule,
};

/// Helm 3 deletes these while the Service is still there.
const EARLIER: [&str; 4] = ["APIService", "Ingress", "IngressClass", "Service"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (index, stage) in facts.stages.iter().enumerate() {
        let Some(chart) = stage.chart.as_ref().filter(|chart| chart.is_v3() || !chart.is_helm_chosen) else { continue };
        let is_deleted =
            |object: &&Object| !object.is_helm_hook() && !object.is_kept_by_helm() && !object.is_in_crds_folder();
        let is_own =
            |hook: &Webhook<'_>| hook.service().and_then(|(id, _)| stage.objects.get(&id).filter(is_deleted)).is_some();
        for hook in
            Webhook::all(&stage.objects).filter(|hook| hook.fails_closed() && is_own(hook) && hook.takes("DELETE"))
        {
            out.judged();
            // A CRD of the release takes its objects with it, unasked.
            let goes_with_crd = |object: &Object| stage.objects.definition_of(object.id()).filter(is_deleted).is_some();
            let later = stage
                .objects
                .iter()
                .filter(is_deleted)
                .filter(|o| !EARLIER.iter().any(|kind| o.is(kind)) && !goes_with_crd(o));
            let is_covered = |object: &&Object| {
                Request::delete(object, facts.world, facts.setting.kubernetes).reaches(&hook) == Some(true)
            };
            let has_worked = chart.is_v3()
                && facts.uninstall.as_ref().is_some_and(|seen| seen.failures.iter().all(|f| f.stage != index));
            let Some(first) = later.filter(is_covered).min_by_key(|object| object.id()).filter(|_| !has_worked) else {
                continue;
            };
            if let Some(reason) = facts.skipped_hook(&["pre-delete"], Some(hook.owner.id())) {
                out.not_checked(reason);
                continue;
            }
            let message =
                format!("with Helm 3, the uninstall runs into {}: it cannot delete {}", hook.owner.id(), first.id());
            let finding =
                Finding::error(message).at(&hook.entry.get("rules")).label("its Service goes before what this covers");
            out.report(
                finding
                    .related(first.id())
                    .key(hook.name)
                    .alike_in(hook.owner.id())
                    .explains(Symptom::NotRemoved(index)),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("DELETE", "configmaps", false, Status::Failed)]
    #[case("DELETE", "pods", false, Status::Passed)]
    #[case("CREATE", "configmaps", false, Status::NotApplicable)]
    #[case("DELETE", "configmaps", true, Status::NotApplicable)]
    fn it_must_cover_a_deletion(
        #[case] operation: &str,
        #[case] resource: &str,
        #[case] is_helm_4: bool,
        #[case] expected: Status,
    ) {
        let rule =
            format!("{{operations: [{operation}], apiGroups: [''], apiVersions: [v1], resources: [{resource}]}}");
        let chart = format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: door}}}}\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}\n---\n\
             {{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: guard}}, \
             webhooks: [{{clientConfig: {{service: {{name: door, namespace: default}}}}, rules: [{rule}]}}]}}"
        );
        let mut evidence = fixtures::charted("", &chart);
        evidence.stages[0].chart.as_mut().unwrap().is_helm_chosen = is_helm_4;
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
