//! What installing, upgrading and removing a stack showed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cluster::AuditEntry;
use crate::model::{ObjectId, Objects, Phase, Status, diff::Change};

/// One application of all the stages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplyResult {
    pub phase: Phase,
    #[serde(default)]
    pub refusals: Vec<Refusal>,
    /// Warnings that came with the API server's replies.
    #[serde(default)]
    pub warnings: Vec<Remark>,
    #[serde(default)]
    pub interventions: Vec<Intervention>,
    /// Runs of Helm or of an installer command that failed.
    #[serde(default)]
    pub failures: Vec<Failure>,
    /// What was not ready at the end.
    #[serde(default)]
    pub unsettled: Vec<NotReadyObject>,
    /// What was not ready when a stage that has a successor was given up, with that stage's index.
    #[serde(default)]
    pub passed_over: Vec<(usize, NotReadyObject)>,
    /// Every write that the watches saw meanwhile, in order. Kept for the second install only.
    #[serde(default)]
    pub writes: Vec<Write>,
    /// The metadata of the objects that those went to, less the stack's own.
    #[serde(default)]
    pub written: Objects,
    /// Why `writes` may be incomplete.
    #[serde(default)]
    pub gap: Option<String>,
}

impl ApplyResult {
    pub fn new(phase: Phase) -> Self {
        let (refusals, warnings, interventions, failures, unsettled, passed_over, writes, written) = Default::default();
        Self { phase, refusals, warnings, interventions, failures, unsettled, passed_over, writes, written, gap: None }
    }

    pub fn needing(&self, workaround: Workaround) -> impl Iterator<Item = &Intervention> {
        self.interventions.iter().filter(move |intervention| intervention.workaround == workaround)
    }

    /// The failures of programs, but for those that are told object by object.
    pub fn bare_failures(&self) -> impl Iterator<Item = &Failure> {
        let is_told =
            |failure: &Failure| self.refusals.iter().any(|r| r.stage == failure.stage && r.healed == failure.healed);
        self.failures.iter().filter(move |failure| !is_told(failure))
    }

    /// The first thing that failed for good, in the cluster's words.
    pub fn first_fault(&self) -> Option<String> {
        let refusals = self.refusals.iter().filter(|r| !r.healed).map(|r| format!("{}: {}", r.object, r.status));
        let failures = self.failures.iter().filter(|f| !f.healed).map(|f| f.output.clone());
        refusals.chain(failures).chain(self.unsettled.iter().map(|u| format!("{}: {}", u.object, u.cause))).next()
    }
}

/// An object that the API server would not take.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub object: ObjectId,
    /// An index into the stages.
    pub stage: usize,
    /// Of the first try if `healed`, and else of the last.
    pub status: Status,
    /// Whether a later try, after the stage had settled, was accepted.
    pub healed: bool,
}

/// An object on which the user's tool would have failed, and for which the harness stepped in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intervention {
    pub object: ObjectId,
    pub workaround: Workaround,
    /// The server's refusal, unless that was certain without asking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

impl Intervention {
    pub fn new(object: &ObjectId, workaround: Workaround) -> Self {
        Self { object: object.clone(), workaround, status: None }
    }

    pub fn words(&self) -> &str {
        self.status.as_ref().map_or("", |status| &status.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workaround {
    /// Its namespace was not there yet.
    CreatedNamespace,
    /// Its CRD is in the same stage.
    WaitedForCrd,
    /// Its kind is cert-manager's, and a stand-in serves it.
    ServedKind,
    /// Another field manager owned one of its fields.
    ForcedConflict,
}

/// Something that the API server said of an object that it took.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remark {
    pub object: ObjectId,
    pub message: String,
}

/// A program that failed to install or remove a stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub stage: usize,
    /// How it ended, and the last that it printed.
    pub output: String,
    /// Whether one of the stage's `retries` succeeded.
    pub healed: bool,
}

/// An object that did not become Ready, or did not go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotReadyObject {
    /// A workload (never one of its ReplicaSets or pods), a CRD, an APIService; after an uninstall, anything.
    pub object: ObjectId,
    pub kind: NotReadyReason,
    /// In the cluster's words.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotReadyReason {
    /// Admission refused the workload's pods.
    PodsRefused,
    /// Its pods crash, or cannot be started or scheduled.
    PodsFailing,
    /// It was not ready in time, or says that it never will be.
    NotReady,
    /// It was deleted and does not go.
    Stuck,
}

/// One change to one object, other than to its status.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Write {
    pub object: ObjectId,
    pub verb: Verb,
    /// The field manager that wrote, where the object tells.
    pub manager: Option<String>,
    /// Whether another object owns this one.
    pub owned: bool,
    /// With a Secret's values redacted.
    pub changes: Vec<Change>,
}

impl Write {
    /// Whether these later writes to the same object leave all that this one changed as it was before.
    pub fn is_undone_by(&self, later: &[&Write]) -> bool {
        let is_put_back = |own: &Change| {
            let mut changes = later.iter().flat_map(|write| &write.changes).rev();
            changes.find(|other| other.is_under(&own.path) || own.is_under(&other.path)).is_some_and(|other| {
                let inside = own.path.strip_prefix(&other.path);
                inside.is_none_or(|inside| {
                    other.after.as_ref().and_then(|new| new.pointer(inside)) == own.before.as_ref()
                })
            })
        };
        self.changes.iter().all(is_put_back)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Created,
    Updated,
    Deleted,
}

/// What an upgrade run knows beyond its install.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Upgrade {
    /// The first thing that went wrong in installing the previous release.
    pub previous_fault: Option<String>,
    /// The previous release's resources on the cluster, just before the upgrade.
    pub before: Objects,
    /// The resources after the upgrade, normalised as for a snapshot.
    pub upgraded: Objects,
    /// The same of a fresh install of the new release, where there was one.
    pub fresh: Option<Objects>,
}

/// The cluster after the stack was removed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Uninstall {
    /// Deletions that the API server refused.
    pub refusals: Vec<Refusal>,
    pub failures: Vec<Failure>,
    pub stuck: Vec<NotReadyObject>,
    /// For stuck objects, the last write to them that was refused after their deletion.
    pub denials: Vec<(ObjectId, AuditEntry)>,
    /// Pods that were still within their grace period when the time was up, so that nothing was installed again.
    pub slow: Vec<ObjectId>,
    /// Objects whose finalizers the harness removed, since their controller does not run at this depth.
    pub released: Vec<ObjectId>,
    /// Objects of the stack that were on the user's cluster before the run, or that others use, and were left alone.
    pub spared: BTreeSet<ObjectId>,
    /// All that was not there before the install and is there now, but for Events.
    pub remaining: Objects,
    /// Why a plain pod was refused afterwards.
    pub pod_refusal: Option<String>,
    /// Installing once more. It is left out when nothing remained that could be in the way.
    pub again: Option<ApplyResult>,
}
