//! Which objects live in a namespace, decided without a cluster.

use crate::model::{Object, ObjectId, Objects, diff};

const CLUSTER_SCOPED: [&str; 33] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IPAddress",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ResourceClass",
    "ResourceSlice",
    "RuntimeClass",
    "ServiceCIDR",
    "StorageClass",
    "StorageVersion",
    "StorageVersionMigration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

/// Whether a kind belongs to the whole cluster. Of a custom kind with no definition among `known`,
/// the name gives a guess, which a run corrects by discovery.
pub fn is_cluster_scoped(id: &ObjectId, known: &Objects) -> bool {
    if id.is_built_in() {
        return CLUSTER_SCOPED.contains(&id.kind.as_str());
    }
    match known.definition_of(id) {
        Some(definition) => definition.at("/spec/scope").text() == "Cluster",
        None => id.kind.starts_with("Cluster") && id.namespace.is_empty(),
    }
}

/// The object as kubectl would send it: in `namespace` if it needs one and names none, and in
/// none if its kind has none.
pub fn place(object: &Object, namespace: &str, known: &Objects) -> Object {
    place_as(object, namespace, !is_cluster_scoped(object.id(), known))
}

/// The same where a cluster has told the scope.
pub fn place_as(object: &Object, namespace: &str, is_namespaced: bool) -> Object {
    match (is_namespaced, object.namespace().is_empty()) {
        (false, false) => object.edited(|json| diff::remove(json, "/metadata/namespace")),
        (true, true) => object.edited(|json| json["metadata"]["namespace"] = namespace.into()),
        _ => object.clone(),
    }
}
