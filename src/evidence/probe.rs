//! What calling the webhooks and looking into the pods showed.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

use super::cluster::AuditEntry;
use crate::model::{ObjectId, diff::Change, webhook::Webhook};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ProbeEvidence {
    /// One for each hook of the stack that is on the cluster.
    pub hooks: Vec<WebhookCall>,
    /// The pods of the stack's workloads and of its custom resources. Empty below depth `pods`.
    pub pods: Vec<PodView>,
    /// What the API server has refused to service accounts, or `None` where its audit log cannot be read.
    pub refusals: Option<Vec<AuditEntry>>,
    pub restless: Vec<Restless>,
}

impl ProbeEvidence {
    pub fn call_of(&self, hook: &Webhook<'_>) -> Option<&WebhookCall> {
        self.hooks.iter().find(|call| call.is_to(hook))
    }

    /// The API server's words, if it could not call the hook.
    pub fn failure_of(&self, hook: &Webhook<'_>) -> Option<&str> {
        self.call_of(hook)?.answer.failure()
    }
}

/// What came of making the API server call one admission webhook, conversion webhook or aggregated API.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookCall {
    /// The webhook configuration, CRD or APIService.
    pub owner: ObjectId,
    /// As [`Webhook::name`].
    pub name: String,
    pub answer: Answer,
    /// At depth `pods`, where a ready pod could be reached.
    #[serde(default)]
    pub certificate: Option<ServedCertificate>,
    /// At depth `pods`, for a mutating webhook that answered.
    #[serde(default)]
    pub repetition: Option<Repetition>,
    /// At depth `pods`, for an admission webhook whose rules cover changes to an object that is there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviews: Vec<Reviewed>,
}

impl WebhookCall {
    pub fn is_to(&self, hook: &Webhook<'_>) -> bool {
        self.owner == *hook.owner.id() && self.name == hook.name
    }

    pub fn new(hook: &Webhook<'_>, answer: Answer) -> Self {
        let (owner, name) = (hook.owner.id().clone(), hook.name.into());
        Self { owner, name, answer, certificate: None, repetition: None, reviews: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Answered,
    /// It refused the object, in these words, which proves that it is alive.
    Denied(String),
    /// It could not be called, in the API server's words, whatever its failure policy.
    Failed(String),
    /// Nothing can be said of it, for this reason.
    Untried(String),
    /// No request would ever reach it, for this reason.
    Unused(String),
}

impl Answer {
    pub fn is_alive(&self) -> bool {
        matches!(self, Self::Answered | Self::Denied(_))
    }

    pub fn failure(&self) -> Option<&str> {
        if let Self::Failed(words) = self { Some(words) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A webhook was asked about an operation on a real object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reviewed {
    pub operation: Operation,
    pub object: ObjectId,
    pub handling: Handling,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Handling {
    Allowed,
    Denied(String),
    BrokeDown(String),
}

/// The certificate that a pod behind a hook presents.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedCertificate {
    pub names: Vec<String>,
    pub serial: String,
    pub expires: jiff::Timestamp,
    /// Present if a Secret that the pod mounts got a certificate for this hook after the server started.
    #[serde(default)]
    pub renewal: Option<Renewal>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Renewal {
    pub workload: ObjectId,
    pub secret: ObjectId,
    /// Of the certificate in the Secret. The one served is the same once the server has loaded it.
    pub serial: String,
}

/// What a mutating webhook did when it was sent its own output.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repetition {
    Unchanged,
    /// It changed an object of this kind once more.
    Changed {
        kind: String,
        changes: Vec<Change>,
    },
    /// It could not be tried, for this reason.
    Untried(String),
}

/// One pod from the inside. The pod itself is among the live objects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodView {
    pub pod: ObjectId,
    /// The Deployment or the like that it belongs to; the pod itself if there is none.
    pub workload: ObjectId,
    /// What it listens on, or `None` if it could not be looked into.
    pub sockets: Option<Vec<Socket>>,
    /// Of its running containers. Empty if it could not be looked into.
    pub processes: Vec<Process>,
    /// Its containers that have failed or are not ready.
    pub troubles: Vec<ContainerTrouble>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Socket {
    pub address: IpAddr,
    pub port: u16,
    pub udp: bool,
}

impl fmt::Display for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", std::net::SocketAddr::new(self.address, self.port), if self.udp { "/UDP" } else { "" })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    pub container: String,
    /// The program's name, without its arguments.
    pub program: String,
    /// The effective UID, as the container counts them.
    pub uid: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ContainerTrouble {
    pub container: String,
    /// Whether it is ready by now, or has finished well.
    pub healed: bool,
    /// The kubelet's word for it, such as `CrashLoopBackOff`, `OOMKilled` or `NotReady`.
    pub reason: String,
    /// What the kubelet adds, in the container's status or in its latest warning event.
    pub message: String,
    /// Of the run that failed.
    pub exit_code: Option<i64>,
    /// The last lines of the run that failed, or of the current one if none has.
    pub log: Vec<String>,
}

/// An object that was still being rewritten when the cluster should have been at rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restless {
    pub object: ObjectId,
    /// At least so many writes were seen in `seconds`.
    pub writes: usize,
    pub seconds: u64,
    /// The field managers that wrote meanwhile.
    pub managers: Vec<String>,
    /// What one of the writes changed.
    pub changes: Vec<Change>,
}
