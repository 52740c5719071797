//! Objects that are nobody's to ship or to remove: Kubernetes, Helm or the harness makes them along the way.

use std::collections::BTreeSet;

use crate::{
    evidence::install::Write,
    model::{Object, Workload},
};

const KINDS: [&str; 10] = [
    "CSINode",
    "CertificateRequest",
    "CertificateSigningRequest",
    "ControllerRevision",
    "EndpointSlice",
    "Endpoints",
    "Event",
    "IPAddress",
    "Lease",
    "Node",
];

fn managers(object: &Object) -> BTreeSet<&str> {
    object.at("/metadata/managedFields").items().map(|entry| entry.get("manager").text()).collect()
}

/// Whether an object is what the controller that made `other` puts into every namespace, such as a mesh's root CA.
pub fn is_copy_of(object: &Object, other: &Object) -> bool {
    let own = managers(object);
    (&object.id().kind, object.name()) == (&other.id().kind, other.name())
        && !own.is_empty()
        && !own.iter().any(|manager| Write::is_tool(manager))
        && own == managers(other)
}

pub fn is_incidental(object: &Object) -> bool {
    let managers = managers(object);
    let by_system = !managers.is_empty() && managers.iter().all(|manager| Write::is_system(manager));
    let is_token =
        object.at("/type").text() == "kubernetes.io/service-account-token" && object.name().contains("-token-");
    let is_own_account = object.name() == "default" || (object.namespace() == "kube-system" && managers.is_empty());
    KINDS.iter().any(|kind| object.is(kind))
        || object.is_of_harness()
        || by_system
        || object.is_leader_lock()
        || Workload::of(object).is_some_and(|workload| workload.is_derived())
        || (object.is("ServiceAccount") && is_own_account)
        || (object.is("Secret") && (is_token || object.at("/type").text() == "helm.sh/release.v1"))
        || object.labels().get("kube-aggregator.kubernetes.io/automanaged").exists()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn config_map(name: &str, manager: &str, annotations: Value) -> Object {
        let metadata = json!({"name": name, "annotations": annotations, "managedFields": [{"manager": manager}]});
        Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    }

    #[rstest]
    #[case("kube-controller-manager", json!({}), true)]
    #[case("kube-webhook-certgen", json!({}), false)]
    #[case("pilot", json!({crate::model::LEADER: "{}"}), true)]
    fn only_what_kubernetes_makes_and_locks_are(#[case] manager: &str, #[case] marks: Value, #[case] expected: bool) {
        assert_eq!(is_incidental(&config_map("a", manager, marks)), expected);
    }

    #[rstest]
    #[case(("root-ca", "pilot"), ("root-ca", "pilot"), true)]
    #[case(("root-ca", "pilot"), ("root-ca", "operator"), false)]
    #[case(("settings", "pilot"), ("root-ca", "pilot"), false)]
    #[case(("settings", "helm"), ("settings", "helm"), false)]
    fn a_copy_has_the_same_name_and_controller(#[case] a: (&str, &str), #[case] b: (&str, &str), #[case] is: bool) {
        assert_eq!(is_copy_of(&config_map(a.0, a.1, json!({})), &config_map(b.0, b.1, json!({}))), is);
    }
}
