//! What the fields that Kubernetes gives a meaning say of an object: labels, owners, conditions and finalizers.

use serde_json::{Value, json};

use super::{Field, Object};

/// The annotation that names the holder of a lock.
pub const LEADER: &str = "control-plane.alpha.kubernetes.io/leader";

impl Object {
    pub fn annotation(&self, key: &str) -> Field<'_> {
        self.at("/metadata/annotations").get(key)
    }

    pub fn labels(&self) -> Field<'_> {
        self.at("/metadata/labels")
    }

    /// The UIDs of the objects that own this one.
    pub fn owners(&self) -> impl Iterator<Item = &str> {
        self.json()["metadata"]["ownerReferences"].as_array().into_iter().flatten().filter_map(|o| o["uid"].as_str())
    }

    /// The entry of `status.conditions` with this type.
    pub fn condition(&self, kind: &str) -> Option<Field<'_>> {
        self.at("/status/conditions").items().find(|condition| condition.get("type").text() == kind)
    }

    pub fn has_condition(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.get("status").text() == "True")
    }

    /// For a CRD, the entry of `spec.versions` in which its objects are stored.
    pub fn storage_version(&self) -> Option<Field<'_>> {
        self.at("/spec/versions").items().find(|version| version.get("storage").bool() == Some(true))
    }

    /// For a CRD from a cluster, the versions that it serves, the stored one first: that one needs no conversion.
    pub fn served_versions(&self) -> Vec<&str> {
        let mut served: Vec<_> = self.at("/spec/versions").items().filter(|v| v.value["served"] == true).collect();
        served.sort_by_key(|version| version.value["storage"] != true);
        served.iter().map(|version| version.get("name").text()).collect()
    }

    pub fn is_deleted(&self) -> bool {
        !self.json()["metadata"]["deletionTimestamp"].is_null()
    }

    /// The finalizers that Kubernetes' own controllers do not remove.
    pub fn foreign_finalizers(&self) -> impl Iterator<Item = &str> {
        let is_foreign = |name: &&str| {
            let domain = name.split('/').next().unwrap_or_default();
            !matches!(domain, "orphan" | "foregroundDeletion" | "customresourcecleanup.apiextensions.k8s.io")
                && !domain.ends_with("kubernetes.io")
        };
        self.at("/metadata/finalizers").strings().filter(is_foreign)
    }

    pub fn has_foreign_finalizer(&self) -> bool {
        self.foreign_finalizers().next().is_some()
    }

    /// Whether this is a ConfigMap in which a controller holds its lease, as older ones do.
    pub fn is_leader_lock(&self) -> bool {
        self.is("ConfigMap") && self.annotation(LEADER).exists()
    }

    /// Whether it is meant to be written all the time.
    pub fn is_heartbeat(&self) -> bool {
        ["Lease", "Pod", "Event"].iter().any(|kind| self.is(kind)) || self.annotation(LEADER).exists()
    }

    /// As much of it as tells whose it is.
    pub fn metadata(&self) -> Self {
        let mut metadata = self.json()["metadata"].clone();
        metadata["managedFields"] = self.managers().map(|manager| json!({"manager": manager})).collect();
        // A long annotation may hold the whole object.
        let is_mark = |key: &str, value: &Value| {
            key == LEADER || value.as_str().is_some_and(|text| text.len() < 256 && !text.starts_with('{'))
        };
        metadata["annotations"]
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, value| is_mark(key, value)));
        let (kind, secret_type) = (&self.id().kind, self.at("/type").value);
        Self::new(json!({"apiVersion": self.api_version(), "kind": kind, "metadata": metadata, "type": secret_type}))
    }

    /// Whether the harness made this object for its own ends.
    pub fn is_of_harness(&self) -> bool {
        self.json()["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "shakedown"
    }
}
