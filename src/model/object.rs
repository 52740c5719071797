//! Kubernetes objects of any kind, from a file or from a cluster.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::{Field, ObjectId, Origin, Source};

/// The annotation that names the holder of a lock.
pub const LEADER: &str = "control-plane.alpha.kubernetes.io/leader";

/// An immutable object that is cheap to clone.
#[derive(Clone, Debug)]
pub struct Object(Arc<(ObjectId, Stored)>);

#[derive(Debug, Serialize, Deserialize)]
struct Stored {
    json: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Arc<Origin>>,
}

impl Object {
    /// An object with no file behind it, such as one read from a cluster.
    pub fn new(json: Value) -> Self {
        Self::with_origin(json, None)
    }

    pub fn with_origin(json: Value, origin: Option<Arc<Origin>>) -> Self {
        Self(Arc::new((ObjectId::of(&json), Stored { json, origin })))
    }

    /// A changed copy that still points at the same lines.
    pub fn edited(&self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut json = self.json().clone();
        edit(&mut json);
        Self::with_origin(json, self.origin().cloned())
    }

    pub fn id(&self) -> &ObjectId {
        &self.0.0
    }

    pub fn json(&self) -> &Value {
        &self.0.1.json
    }

    pub fn origin(&self) -> Option<&Arc<Origin>> {
        self.0.1.origin.as_ref()
    }

    /// The field at a JSON pointer. It need not exist.
    pub fn at(&self, pointer: &str) -> Field<'_> {
        Field::root(self).at(pointer)
    }

    /// See [`ObjectId::is`].
    pub fn is(&self, kind: &str) -> bool {
        self.id().is(kind)
    }

    pub fn name(&self) -> &str {
        &self.id().name
    }

    pub fn namespace(&self) -> &str {
        &self.id().namespace
    }

    pub fn api_version(&self) -> &str {
        self.json()["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.json()["metadata"]["uid"].as_str().unwrap_or_default()
    }

    pub fn resource_version(&self) -> &str {
        self.json()["metadata"]["resourceVersion"].as_str().unwrap_or_default()
    }

    /// The resource version as the number that it is on any server backed by etcd, or else 0.
    pub fn version_number(&self) -> u64 {
        self.resource_version().parse().unwrap_or_default()
    }

    /// The field managers that have written to it.
    pub fn managers(&self) -> impl Iterator<Item = &str> {
        self.json()["metadata"]["managedFields"].as_array().into_iter().flatten().filter_map(|e| e["manager"].as_str())
    }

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

    /// The line that holds the field at `pointer`, or the nearest thing around it.
    pub fn source_at(&self, pointer: &str) -> Option<Source> {
        let mut source = self.origin()?.source_at(pointer)?;
        if self.is("Secret") {
            source.text = None;
        }
        Some(source)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.1.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Stored::deserialize(deserializer).map(|stored| Self::with_origin(stored.json, stored.origin))
    }
}
