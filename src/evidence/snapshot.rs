//! How the resources compare with their snapshots.

use serde::{Deserialize, Serialize};

use crate::model::{ObjectId, Source, diff::Change};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SnapshotEvidence {
    /// The folder, as the user named it.
    pub dir: String,
    /// How many snapshots it held before the run.
    pub stored: usize,
    /// Whether the run rewrote the folder, and so accepted the differences.
    pub updated: bool,
    /// Why a resource may be missing although the stack still makes it.
    pub partial: Option<String>,
    pub changed: Vec<Drift>,
    /// Resources that have no snapshot.
    pub added: Vec<ObjectId>,
    /// Snapshots that have no resource.
    pub removed: Vec<Drift>,
}

/// A snapshot that the cluster does not bear out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Drift {
    pub object: ObjectId,
    /// The first line of the snapshot that no longer holds.
    pub source: Option<Source>,
    /// From the snapshot to the cluster.
    pub changes: Vec<Change>,
    /// Those that must not be missed, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}
