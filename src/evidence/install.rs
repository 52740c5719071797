//! What installing, upgrading and removing a stack showed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cluster::AuditEntry;
use crate::model::{Object, ObjectId, Objects, Phase, diff::Change};

/// One application of all the stages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pass {
    pub phase: Phase,
    #[serde(default)]
    pub refusals: Vec<Refusal>,
    /// Warnings that came with the API server's replies.
    #[serde(default)]
    pub warnings: Vec<Remark>,
    /// Conflicts with other field managers, which were then forced.
    #[serde(default)]
    pub conflicts: Vec<Remark>,
    /// Runs of Helm or of an installer command that failed.
    #[serde(default)]
    pub failures: Vec<Failure>,
    #[serde(default)]
    pub unsettled: Vec<Unsettled>,
    /// Every write that the watch saw meanwhile, in order. Kept for the second install only.
    #[serde(default)]
    pub writes: Vec<Write>,
    /// Why `writes` may be incomplete.
    #[serde(default)]
    pub gap: Option<String>,
    /// The field managers under which installer commands wrote, by the audit log. `None` where none was read.
    #[serde(default)]
    pub installers: Option<BTreeSet<String>>,
}

impl Pass {
    pub fn new(phase: Phase) -> Self {
        Self {
            phase,
            refusals: Vec::new(),
            warnings: Vec::new(),
            conflicts: Vec::new(),
            failures: Vec::new(),
            unsettled: Vec::new(),
            writes: Vec::new(),
            gap: None,
            installers: None,
        }
    }

    /// Whether a field manager is that of a program that installs.
    pub fn is_installer(&self, manager: &str) -> bool {
        match &self.installers {
            Some(installers) => installers.contains(manager) && !Write::is_system(manager),
            None => Write::is_tool(manager),
        }
    }

    /// The first thing that failed for good, in the cluster's words.
    pub fn first_fault(&self) -> Option<String> {
        let refusals = self.refusals.iter().filter(|r| !r.healed).map(|r| format!("{}: {}", r.object, r.message));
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
    /// The server's words, or kubectl's. A kind that is not served gives `no matches for kind "K" in version "G/V"`.
    pub message: String,
    /// Whether a later try, after the stage had settled, was accepted. `message` is then the first failure.
    pub healed: bool,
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

/// An object that never came to rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unsettled {
    /// A workload (never one of its ReplicaSets or pods), a CRD, an APIService; after an uninstall, anything.
    pub object: ObjectId,
    pub kind: Trouble,
    /// In the cluster's words.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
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
    /// With a Secret's values withheld.
    pub changes: Vec<Change>,
}

impl Write {
    /// Whether a field manager is one of the programs that install: the harness, kubectl or Helm.
    pub fn is_tool(manager: &str) -> bool {
        matches!(manager, "shakedown" | "helm") || manager.starts_with("kubectl")
    }

    /// Whether a field manager is a part of the cluster, or one of the harness's stand-ins.
    pub fn is_system(manager: &str) -> bool {
        const NAMES: [&str; 6] = [
            "clusterrole-aggregation-controller",
            "kube-apiserver",
            "kube-controller-manager",
            "kube-proxy",
            "kube-scheduler",
            "kubelet",
        ];
        NAMES.contains(&manager)
            || ["k3s", "shakedown-", "api-priority-and-fairness"].iter().any(|prefix| manager.starts_with(prefix))
    }

    /// Whether these later writes to the same object change again all that this one changed.
    pub fn is_undone_by(&self, later: &[&Write]) -> bool {
        let is_put_back = |path: &str| {
            let mut changes = later.iter().flat_map(|write| &write.changes);
            changes.any(|change| change.is_under(path) || path.starts_with(&change.path))
        };
        self.changes.iter().all(|change| is_put_back(&change.path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Created,
    Updated,
    Deleted,
}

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
    pub stuck: Vec<Unsettled>,
    /// For stuck objects, the last write to them that was refused after their deletion.
    pub denials: Vec<(ObjectId, AuditEntry)>,
    /// Pods that were still within their grace period when the time was up, so that nothing was installed again.
    pub slow: Vec<ObjectId>,
    /// Objects whose finalizers the harness removed, since their controller does not run at this depth.
    pub released: Vec<ObjectId>,
    /// Objects of the stack that were on the user's cluster before the run, or that others use, and were left alone.
    pub spared: BTreeSet<ObjectId>,
    /// What was not there before the install and is there now, less what Kubernetes makes by itself.
    pub leftovers: Vec<Object>,
    /// Why a plain pod was refused afterwards.
    pub pod_refusal: Option<String>,
    /// Installing once more. It is left out when nothing remained that could be in the way.
    pub again: Option<Pass>,
}
