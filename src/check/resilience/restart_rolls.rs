use crate::{
    check::{Check, Facts, Outcome, logs},
    model::{Depth, Finding, Object, ObjectId, Phase, Symptom, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "resilience/restart-rolls",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "A controller that restarts rolls or recreates what it manages",
    cause: "It writes a time, a random value or a map in random order into a pod template, or deletes and creates in \
            place of updating. Each restart of the operator then restarts its users' workloads.",
    remediation: "derive what the controller writes from the resource alone, and write only when that differs",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(restart) = facts.resilience.as_ref().map(|shaken| &shaken.restart) else { return };
    if !restart.workloads.is_empty() {
        out.judged();
    }
    let is_restless = |id: &ObjectId| facts.probe.restless.iter().any(|restless| restless.object == *id);
    let place = |finding: Finding, id: &ObjectId| {
        let source = logs::line_of_controller(facts, id).filter(|_| facts.shipped_ancestor(id).is_none());
        finding.about(id).source(source).symptom(Symptom::NotBack)
    };
    for (id, changes) in restart.rolled.iter().filter(|(id, _)| !is_restless(id)) {
        let finding = Finding::error(format!("{id} was rolled because the stack's pods were restarted"));
        let fields: Vec<_> = changes.iter().map(|change| &change.path).collect();
        out.report(place(finding, id).diff(changes.clone()).alike_in(fields).explains(Symptom::Shaken));
    }
    for object in restart.deleted.iter().filter(|object| !comes_and_goes(facts, object)) {
        let finding = Finding::warning(format!("{} was deleted because the stack's pods were restarted", object.id()));
        out.report(place(finding, object.id()).alike_in(&object.id().kind));
    }
}

/// What belongs to one run of a server: its registration, its certificate, its Jobs, and all that a pod owns.
fn comes_and_goes(facts: &Facts<'_>, object: &Object) -> bool {
    let is_of_pod = object.at("/metadata/ownerReferences").items().any(|owner| owner.get("kind").text() == "Pod");
    let kinds = ["Pod", "Job", "Secret"]
        .iter()
        .chain(&Webhook::OWNER_KINDS)
        .filter(|kind| **kind != "CustomResourceDefinition");
    is_of_pod
        || facts.writers.is_incidental(object)
        || object.id().is_cert_manager()
        || object.at("/metadata/generateName").exists()
        || kinds.into_iter().any(|kind| object.is(kind))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::{super::shaken, *};
    use crate::{
        check::{Status, fixtures},
        model::diff,
    };

    #[test]
    fn a_changed_template_is_an_error() {
        let changes = diff::between(&json!({"startedAt": 1}), &json!({"startedAt": 2}));
        let id = ObjectId::new("apps", "Deployment", "team", "iris");
        assert_eq!(CHECK.fires(&shaken(|it| it.restart.rolled.push((id, changes.clone())))).diff, changes);
    }

    #[rstest]
    #[case("{apiVersion: v1, kind: Service, metadata: {name: iris}}", Status::Warned)]
    #[case("{apiVersion: v1, kind: ConfigMap, metadata: {name: lock, ownerReferences: [{kind: Pod}]}}", Status::Passed)]
    #[case(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a}}",
        Status::Passed
    )]
    fn what_belongs_to_one_run_of_a_server_may_go(#[case] object: &str, #[case] status: Status) {
        assert_eq!(CHECK.status(&shaken(|it| it.restart.deleted = fixtures::objects(object))), status);
    }
}
