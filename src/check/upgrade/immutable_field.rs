use crate::{
    check::{Check, Facts, Outcome, charts},
    model::{
        Depth, Finding, Object, Phase,
        diff::{self, Change},
    },
};

pub const CHECK: Check = Check {
    id: "upgrade/immutable-field",
    depth: Depth::Manifests,
    needs: Some(Phase::Upgrade),
    reads: &[],
    summary: "The new release changes an immutable field",
    cause: "Selectors, a Job's template, a Service's cluster IP, a binding's role and most of a StatefulSet are immutable \
            once the object exists. A fresh install works, and every upgrade is refused.",
    remediation: "keep the field as it was, or give the object a new name",
    rule,
};

const FIXED: [(&[&str], &[&str]); 10] = [
    (&["Deployment", "DaemonSet", "ReplicaSet"], &["/spec/selector"]),
    (
        &["StatefulSet"],
        &["/spec/selector", "/spec/serviceName", "/spec/volumeClaimTemplates", "/spec/podManagementPolicy"],
    ),
    (&["Job"], &["/spec/template", "/spec/selector", "/spec/completionMode"]),
    (&["Service"], &["/spec/clusterIP"]),
    (&["RoleBinding", "ClusterRoleBinding"], &["/roleRef/name", "/roleRef/kind"]),
    (&["Secret"], &["/type"]),
    (&["PersistentVolumeClaim"], &["/spec/storageClassName", "/spec/accessModes", "/spec/volumeMode"]),
    (&["StorageClass"], &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]),
    (&["PriorityClass"], &["/value", "/preemptionPolicy"]),
    (&["CustomResourceDefinition"], &["/spec/scope", "/spec/names/kind"]),
];

/// How the API server says it, kind by kind.
const SIGNS: [&str; 7] = [
    "immutable",
    "cannot change roleRef",
    "updates to statefulset spec",
    "may not change once set",
    "may not be changed",
    "are forbidden",
    "pod updates may not change",
];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (old, new) in facts.stack.iter().filter_map(|new| Some((facts.previous_stack.get(new.id())?, new))) {
        out.judged();
        let changes = fixed_changes(old, new);
        // A field that only one release spells out may be a default, which only the server knows.
        let is_certain = |change: &Change| {
            let is_inside = fields_of(new).all(|field| field != change.path);
            let is_plain = change.path.starts_with("/spec/selector")
                || change.path.contains("/labels")
                || change.path.contains("/env");
            (change.before.is_some() && change.after.is_some())
                || (is_inside && is_plain)
                || change.after == Some("None".into())
        };
        let suspect = changes.iter().any(is_certain) && !charts::is_transient(new);
        let finding = Finding::error(format!("the upgrade is rejected: {} changes an immutable field", new.id()));
        let finding = match changes.first() {
            Some(change) => finding.at(&new.at(&change.path)).label("immutable"),
            None => finding.on(new),
        };
        if let Some(finding) = facts.confirmed(finding.diff(changes), new.id(), suspect, &SIGNS) {
            out.report(finding);
        }
    }
}

fn fields_of(object: &Object) -> impl Iterator<Item = &'static str> {
    let own = FIXED.iter().filter(|(kinds, _)| kinds.iter().any(|kind| object.is(kind)));
    own.flat_map(|(_, fields)| fields.iter().copied())
}

fn fixed_changes(old: &Object, new: &Object) -> Vec<Change> {
    let sealed: &[&str] =
        if old.at("/immutable").bool() == Some(true) { &["/data", "/stringData", "/binaryData"] } else { &[] };
    let fields: Vec<_> = fields_of(new).chain(sealed.iter().copied()).collect();
    if fields.iter().all(|field| old.at(field).value == new.at(field).value) {
        return Vec::new();
    }
    diff::of_content(old, new).into_iter().filter(|change| fields.iter().any(|field| change.is_under(field))).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::rejection::upgrade, *};
    use crate::{
        check::{Status, fixtures},
        evidence::install::ApplyResult,
    };

    fn object(kind: &str, body: &str) -> String {
        let version = match kind {
            "Job" => "batch/v1",
            "RoleBinding" => "rbac.authorization.k8s.io/v1",
            "Service" | "ConfigMap" => "v1",
            _ => "apps/v1",
        };
        format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}, {body}}}")
    }

    #[rstest]
    #[case("DaemonSet", "spec: {selector: {matchLabels: {a: b}}}", "spec: {selector: {matchLabels: {a: b, c: d}}}")]
    #[case(
        "Job",
        "spec: {template: {spec: {containers: [{image: a}]}}}",
        "spec: {template: {spec: {containers: [{image: b}]}}}"
    )]
    #[case("RoleBinding", "roleRef: {name: view}", "roleRef: {name: edit}")]
    #[case("Service", "spec: {}", "spec: {clusterIP: None}")]
    #[case("ConfigMap", "immutable: true, data: {a: b}", "immutable: true, data: {a: c}")]
    fn a_fixed_field_that_changes_is_an_error(#[case] kind: &str, #[case] old: &str, #[case] new: &str) {
        assert!(!CHECK.fires(&upgrade(&object(kind, old), &object(kind, new))).diff.is_empty());
    }

    #[rstest]
    #[case("Deployment", "spec: {replicas: 1}", "spec: {replicas: 2}")]
    #[case("StatefulSet", "spec: {}", "spec: {podManagementPolicy: OrderedReady}")]
    fn other_changes_pass(#[case] kind: &str, #[case] old: &str, #[case] new: &str) {
        assert_eq!(CHECK.status(&upgrade(&object(kind, old), &object(kind, new))), Status::Passed);
    }

    #[test]
    fn with_a_cluster_its_answer_decides() {
        let mut evidence =
            upgrade(&object("RoleBinding", "roleRef: {name: a}"), &object("RoleBinding", "roleRef: {name: b}"));
        evidence.install = Some(ApplyResult::new(Phase::Upgrade));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        let refusals = vec![fixtures::refusal(&evidence, "a", "cannot change roleRef")];
        evidence.install = Some(ApplyResult { refusals, ..ApplyResult::new(Phase::Upgrade) });
        assert_eq!(CHECK.fires(&evidence).observed.as_deref(), Some("cannot change roleRef"));
    }
}
