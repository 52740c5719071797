//! Objects that are nobody's to ship or to remove: Kubernetes, Helm or the harness makes them along the way.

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

pub fn is_incidental(object: &Object) -> bool {
    let managers: Vec<_> =
        object.at("/metadata/managedFields").items().map(|entry| entry.get("manager").text()).collect();
    let by_system = !managers.is_empty() && managers.iter().all(|manager| Write::is_system(manager));
    let is_token =
        object.at("/type").text() == "kubernetes.io/service-account-token" && object.name().contains("-token-");
    let is_own_account = object.name() == "default" || (object.namespace() == "kube-system" && managers.is_empty());
    KINDS.iter().any(|kind| object.is(kind))
        || object.is_of_harness()
        || by_system
        || Workload::of(object).is_some_and(|workload| workload.is_derived())
        || (object.is("ServiceAccount") && is_own_account)
        || (object.is("Secret") && (is_token || object.at("/type").text() == "helm.sh/release.v1"))
        || object.labels().get("kube-aggregator.kubernetes.io/automanaged").exists()
}
