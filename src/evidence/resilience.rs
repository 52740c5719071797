//! What shaking the running stack showed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{install::NotReadyObject, probe::WebhookCall};
use crate::model::{Object, ObjectId, Objects, Source, diff::Change};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Resilience {
    pub drifts: Vec<Drift>,
    pub rotation: Rotation,
    pub restart: Restart,
    /// `None` if the scenarios' objects were to be kept.
    pub removal: Option<Removal>,
}

/// The shakes around which the scenarios' steps repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shake {
    Drift,
    Rotation,
    Restart,
}

impl fmt::Display for Shake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Drift => "an owned object was deleted",
            Self::Rotation => "the certificates were renewed",
            Self::Restart => "the stack's pods were restarted",
        })
    }
}

/// An object that a controller had made for a custom resource, and that was deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    pub owner: ObjectId,
    pub child: ObjectId,
    /// For how many seconds it was missed in vain. `None` if it came back.
    pub missed_for: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rotation {
    /// The Secrets that got a new certificate.
    pub secrets: Vec<ObjectId>,
    /// The Certificates that were not issued again.
    pub unissued: Vec<ObjectId>,
    pub hooks: Vec<WebhookCall>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Restart {
    /// Those whose pods were deleted.
    pub workloads: Vec<ObjectId>,
    pub unsettled: Vec<NotReadyObject>,
    /// When the controllers had had their time.
    pub ended: Option<jiff::Timestamp>,
    pub hooks: Vec<WebhookCall>,
    /// How many custom resources were ready beforehand.
    pub were_ready: usize,
    /// Those of them that are not, each with the words of its condition.
    pub not_ready: Vec<(ObjectId, String)>,
    /// Workloads whose pod template changed meanwhile.
    pub rolled: Vec<(ObjectId, Vec<Change>)>,
    /// The metadata of the other objects that were deleted meanwhile, whether or not they were made anew.
    pub deleted: Objects,
}

/// The deletion of the scenarios' objects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Removal {
    pub deletions: Vec<Deletion>,
    /// The metadata of what controllers made with no owner, and is still there.
    pub unowned: Objects,
}

/// One custom resource.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    /// Its metadata.
    pub object: Object,
    /// The step that made it.
    pub source: Option<Source>,
    /// The finalizers that still hold it.
    pub held_by: Vec<String>,
}
