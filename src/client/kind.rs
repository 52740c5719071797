//! Kinds that the harness's own controllers know without asking discovery.

use crate::{evidence::Resource, model::ObjectId};

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const CRD: Self = Self::new("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions");
    pub const ROLES: [Self; 2] = [Self::new(RBAC, "Role", "roles"), Self::new(RBAC, "ClusterRole", "clusterroles")];
    pub const BINDINGS: [Self; 2] =
        [Self::new(RBAC, "RoleBinding", "rolebindings"), Self::new(RBAC, "ClusterRoleBinding", "clusterrolebindings")];

    pub const fn new(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { group, kind, plural }
    }

    /// Whether a CRD defines it.
    pub fn is_custom(self) -> bool {
        !ObjectId::new(self.group, self.kind, "", "").is_built_in()
    }

    /// The id of that CRD.
    pub fn definition(self) -> ObjectId {
        ObjectId::crd(self.plural, self.group)
    }

    pub fn matches(self, resource: &Resource) -> bool {
        self.group == resource.group && self.kind == resource.kind
    }

    /// For reading it across the cluster.
    pub fn resource(self, version: &str) -> Resource {
        let [group, version, kind, plural] = [self.group, version, self.kind, self.plural].map(String::from);
        Resource { group, version, kind, plural, namespaced: false, verbs: vec!["watch".into()] }
    }
}
