//! What the stack's containers logged and how they ended, and what the harness was doing to them meanwhile.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::ObjectId;

/// A line is stamped when the container runtime reads it, which is a moment after the reply that it tells of.
const LAG: SignedDuration = SignedDuration::from_millis(250);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Runtime {
    /// When the install had settled.
    pub installed: Option<Timestamp>,
    /// When the scenarios were over too.
    pub at_rest: Option<Timestamp>,
    pub disturbances: Vec<Disturbance>,
    /// Each as it was last read, those of pods that are gone too.
    pub logs: Vec<ContainerLog>,
}

impl Runtime {
    pub fn was_disturbed(&self, at: Timestamp, causes: &[Cause]) -> bool {
        self.disturbances.iter().any(|span| causes.contains(&span.cause) && span.from <= at && at <= span.to + LAG)
    }
}

/// A time in which a complaint may be the harness's doing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Disturbance {
    pub cause: Cause,
    pub from: Timestamp,
    pub to: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The harness sent something of its own making, which need not be valid.
    MadeUpRequest,
    /// A step sent something that is to be refused.
    BadRequest,
    /// The harness took a part of the stack away.
    Shake,
}

impl Disturbance {
    /// Adds it to a list, in which those that follow each other closely are one.
    pub fn add_to(self, list: &mut Vec<Self>) {
        match list.iter_mut().rfind(|last| last.cause == self.cause).filter(|last| self.from <= last.to + LAG) {
            Some(last) => (last.from, last.to) = (last.from.min(self.from), self.to),
            None => list.push(self),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ContainerLog {
    pub pod: ObjectId,
    /// A StatefulSet's pods keep their names.
    pub pod_uid: String,
    pub workload: ObjectId,
    pub container: String,
    pub restarts: i64,
    /// Of the run before the last restart.
    pub ending: Option<Ending>,
    pub complaints: Vec<Complaint>,
    pub tail: Vec<(Timestamp, String)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ending {
    pub at: Timestamp,
    /// The kubelet's word, such as `Error` or `OOMKilled`.
    pub reason: String,
    pub exit_code: i64,
    /// Its panic, or else its last errors, or else its last lines.
    pub words: Vec<String>,
}

/// One error, however often it was logged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Complaint {
    /// A panic, or an exception that only a mistake in the program raises.
    pub is_panic: bool,
    /// Its words, less those that vary.
    pub gist: String,
    /// As it was last logged, with a part of its stack trace.
    pub lines: Vec<String>,
    pub times: Vec<Timestamp>,
}
