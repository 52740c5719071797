//! Kubernetes objects of any kind, from a file or from a cluster.

use std::{
    any::Any,
    sync::{Arc, Weak},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{ObjectId, Origin, Source};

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

    /// What tells this very object from every other, for as long as it is held. It does not keep the content in memory.
    pub fn identity(&self) -> Weak<dyn Any + Send + Sync> {
        Arc::<(ObjectId, Stored)>::downgrade(&self.0)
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
