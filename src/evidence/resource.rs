//! A kind as discovery tells of it.

use kube::api::ApiResource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Object, ObjectId};

/// A kind that the API server serves, in one version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub verbs: Vec<String>,
}

impl Resource {
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn can(&self, verb: &str) -> bool {
        self.verbs.iter().any(|served| served == verb)
    }

    /// The id that an object of this kind has on the server.
    pub fn id(&self, namespace: &str, name: &str) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, if self.namespaced { namespace } else { "" }, name)
    }

    /// Items of lists, and replies of metadata alone, do not name their own kind.
    pub fn object(&self, mut json: Value) -> Object {
        if let Value::Object(map) = &mut json {
            map.insert("apiVersion".into(), self.api_version().into());
            map.insert("kind".into(), self.kind.as_str().into());
        }
        Object::new(json)
    }
}

impl From<&Resource> for ApiResource {
    fn from(resource: &Resource) -> Self {
        let Resource { group, version, kind, plural, .. } = resource.clone();
        Self { group, version, api_version: resource.api_version(), kind, plural }
    }
}
