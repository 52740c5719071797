//! What the cluster itself, and the harness's stand-ins in it, have to tell.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::ObjectId;

/// One request that the API server refused, from its audit log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// How often it was refused so, where that was counted.
    pub count: Option<u32>,
    /// When it last was.
    pub last: Option<jiff::Timestamp>,
}

impl AuditEntry {
    /// The ServiceAccount that asked, if one did.
    pub fn account(&self) -> Option<ObjectId> {
        let (namespace, name) = self.user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
        Some(ObjectId::core("ServiceAccount", namespace, name))
    }
}

/// An image that the harness put on the cluster's nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedImage {
    /// The name by which a pod finds it.
    pub reference: String,
    pub digest: String,
}

/// What the stand-ins did in a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StandInLog {
    /// The names of those that took part.
    pub took_part: BTreeSet<String>,
    /// Webhook configurations, CRDs and APIServices whose certificate or CA a stand-in supplied, because the
    /// stack makes it at run time. Their TLS is not checked.
    pub supplied: BTreeSet<ObjectId>,
    /// Those whose server no stand-in can play, such as one at a URL outside the cluster. Calls to it fail with
    /// "not reachable at depth api", which says nothing of the stack.
    pub unfollowed: BTreeSet<ObjectId>,
    /// How many requests the API server has passed to them, discovery aside.
    pub calls: u64,
}
