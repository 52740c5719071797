//! What the cluster itself, and the harness's stand-ins in it, have to tell.

use serde::{Deserialize, Serialize};

/// One request that the API server refused, from its audit log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AuditEntry {
    pub user: String,
    pub verb: String,
    pub group: String,
    pub resource: String,
    pub subresource: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub code: u16,
    pub message: String,
}

/// An image that the harness put on the cluster's nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedImage {
    /// The name by which a pod finds it.
    pub reference: String,
    pub digest: String,
}
