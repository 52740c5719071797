use serde_json::json;

use super::{WebhookBackend, backend::blame};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Object, Workload, admission::Request},
};

pub const CHECK: Check = Check {
    id: "webhook/blocks-own-pods",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A webhook that fails closed must admit the pods of its own server",
    cause: "It works for as long as one of its pods is up. Once the last is gone, after a drain or a restart of the \
            cluster, no replacement can be admitted, nor any other pod that the webhook covers.",
    remediation: "leave the server's namespace out with a `namespaceSelector`, or its pods with an `objectSelector`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for callee in WebhookBackend::all(facts) {
        let Some(backend) = callee.backend() else { continue };
        let pods: Vec<_> = backend.workloads.iter().map(|workload| (pod_of(workload), maker_of(workload))).collect();
        let creation = |(pod, user): &(Object, String), hook| {
            Request::create(pod, user, facts.world, facts.setting.kubernetes).reaches(hook)
        };
        for hook in callee.hooks.iter().filter(|hook| hook.is_admission() && hook.fails_closed()) {
            out.judged();
            let answers: Vec<_> = pods.iter().map(|pod| creation(pod, hook)).collect();
            if answers.contains(&Some(false)) {
                continue;
            }
            if answers.contains(&None) {
                out.not_checked(format!("a match condition of {} cannot be evaluated here", hook.name));
                continue;
            }
            let Some(server) = backend.workloads.iter().map(|workload| workload.object.id()).min() else { continue };
            // Whoever makes a namespace that the stack leaves open may give it the label that exempts it.
            let selector = hook.entry.get("namespaceSelector");
            let is_known = server.namespace_id().is_some_and(|home| facts.stack.contains(&home));
            let is_certain = is_known || selector.entries().next().is_none();
            let message = format!(
                "{} must admit the pods of its own server, {server}: once they are gone, none can be made",
                hook.owner.id()
            );
            let finding = Finding::error_if(is_certain, message)
                .at(&selector.or(hook.entry.get("name")))
                .label(format!("covers pods in {}", server.namespace))
                .key(hook.name)
                .related(server);
            out.report(blame(finding, facts, std::slice::from_ref(hook), &["no endpoints", "connection refused"]));
        }
    }
}

fn pod_of(workload: &Workload<'_>) -> Object {
    Object::new(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": format!("{}-", workload.object.name()),
            "namespace": workload.object.namespace(),
            "labels": workload.pod_labels().value,
            "annotations": workload.template.at("/metadata/annotations").value.as_object().cloned().unwrap_or_default(),
        },
        "spec": workload.spec().value,
    }))
}

/// The user as which Kubernetes makes a workload's pods.
fn maker_of(workload: &Workload<'_>) -> String {
    let controller = match workload.object.id().kind.as_str() {
        "StatefulSet" => "statefulset",
        "DaemonSet" => "daemon-set",
        "ReplicationController" => "replication",
        _ => "replicaset",
    };
    format!("system:serviceaccount:kube-system:{controller}-controller")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    fn on_pods(setting: &str) -> StackFixture {
        StackFixture::sound().with("[carts]", "[pods]").with("    rules:", &format!("    {setting}\n    rules:"))
    }

    #[rstest]
    #[case("failurePolicy: Fail", Status::Failed)]
    #[case("namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}", Status::Failed)]
    #[case("matchConditions: [{expression: \"request.namespace != 'other'\"}]", Status::Failed)]
    #[case("matchConditions: [{expression: \"authorizer.path('/').check('get').allowed()\"}]", Status::NotChecked)]
    #[case("matchConditions: [{expression: \"object.metadata.labels['app'] != 'guard'\"}]", Status::Passed)]
    #[case("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}", Status::Passed)]
    #[case("objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [guard]}]}", Status::Passed)]
    #[case("failurePolicy: Ignore", Status::NotApplicable)]
    fn the_webhook_is_held_against_its_own_pod(#[case] setting: &str, #[case] expected: Status) {
        assert_eq!(CHECK.status(&on_pods(setting).linted()), expected);
    }

    #[test]
    fn a_wildcard_covers_the_pods_of_a_stateful_set() {
        let fixture = StackFixture::sound().with("[carts]", "['*']").with("Deployment", "StatefulSet");
        assert_eq!(CHECK.fires(&fixture.linted()).related[0].kind, "StatefulSet");
    }
}
