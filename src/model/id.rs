//! The identity of a Kubernetes object.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The present group, and the one before release 0.11.
pub const CERT_MANAGER: [&str; 2] = ["cert-manager.io", "certmanager.k8s.io"];

/// What makes two objects the same one to an API server. The API version is no part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObjectId {
    /// The API group; empty for the core group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// Empty for an object of the whole cluster.
    #[serde(default)]
    pub namespace: String,
    /// The name, or the `generateName` of an object that has none yet.
    pub name: String,
}

impl ObjectId {
    pub(crate) fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        // Kinds that moved out of `extensions` are one object under both groups.
        let group = match (group, kind) {
            ("extensions", "Deployment" | "DaemonSet" | "ReplicaSet") => "apps",
            ("extensions", "Ingress" | "NetworkPolicy") => "networking.k8s.io",
            ("extensions", "PodSecurityPolicy") => "policy",
            _ => group,
        };
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    /// An object of the core group.
    pub(crate) fn core(kind: &str, namespace: &str, name: &str) -> Self {
        Self::new("", kind, namespace, name)
    }

    /// The CRD of a resource.
    pub(crate) fn crd(plural: &str, group: &str) -> Self {
        Self::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &format!("{plural}.{group}"))
    }

    pub(crate) fn of(json: &Value) -> Self {
        fn text(value: &Value) -> &str {
            value.as_str().unwrap_or_default()
        }
        let metadata = &json["metadata"];
        let name = metadata["name"].as_str().unwrap_or(text(&metadata["generateName"]));
        Self::new(Self::group_of(text(&json["apiVersion"])), text(&json["kind"]), text(&metadata["namespace"]), name)
    }

    pub(crate) fn group_of(api_version: &str) -> &str {
        api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether this is the kind of that name that Kubernetes or cert-manager defines, and not a
    /// namesake such as Knative's `Service` or `Certificate`.
    pub(crate) fn is(&self, kind: &str) -> bool {
        self.kind == kind && (self.is_built_in() || self.is_cert_manager())
    }

    pub(crate) fn is_cert_manager(&self) -> bool {
        CERT_MANAGER.contains(&self.group.as_str())
    }

    /// Whether the API server itself serves this object's group.
    pub(crate) fn is_built_in(&self) -> bool {
        const GROUPS: [&str; 16] = [
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "authentication",
            "authorization",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        ];
        !self.group.contains('.') || self.group.strip_suffix(".k8s.io").is_some_and(|group| GROUPS.contains(&group))
    }

    /// Whether another id is this one, where an empty namespace or name stands for every one.
    pub(crate) fn covers(&self, id: &ObjectId) -> bool {
        (&self.group, &self.kind) == (&id.group, &id.kind)
            && (self.namespace.is_empty() || self.namespace == id.namespace)
            && (self.name.is_empty() || self.name == id.name)
    }

    /// The namespace that this object lives in, if any.
    pub(crate) fn namespace_id(&self) -> Option<ObjectId> {
        (!self.namespace.is_empty()).then(|| Self::core("Namespace", "", &self.namespace))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}
