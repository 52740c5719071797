//! Whether a Deployment, StatefulSet, DaemonSet, ReplicaSet or Job has the pods that it asks for.

use k8s_openapi::api::apps::v1::{
    DaemonSetStatus, DeploymentStatus, ReplicaSetStatus, StatefulSetStatus, StatefulSetUpdateStrategy,
};

use super::{
    pod,
    state::{Index, NotReady, message, status_of},
};
use crate::{evidence::install::NotReadyReason, model::Object};

/// A workload's pods as its controller counts them.
#[derive(Default)]
struct Rollout {
    observed_generation: Option<i64>,
    wanted: i32,
    ready: Option<i32>,
    updated: Option<i32>,
    /// Those of earlier revisions too.
    all: Option<i32>,
}

impl Rollout {
    fn of(workload: &Object) -> Self {
        let wanted = workload.at("/spec/replicas").parse().unwrap_or(0);
        match workload.id().kind.as_str() {
            "Deployment" => {
                let status: DeploymentStatus = status_of(workload);
                let (ready, updated) = (status.available_replicas, status.updated_replicas);
                Self { observed_generation: status.observed_generation, wanted, ready, updated, all: status.replicas }
            }
            "StatefulSet" => {
                let status: StatefulSetStatus = status_of(workload);
                let (ready, updated, all) = (status.ready_replicas, status.updated_replicas, Some(status.replicas));
                Self { observed_generation: status.observed_generation, wanted, ready, updated, all }
            }
            "DaemonSet" => {
                let status: DaemonSetStatus = status_of(workload);
                let (ready, updated) = (status.number_available, status.updated_number_scheduled);
                let wanted = status.desired_number_scheduled;
                Self { observed_generation: status.observed_generation, wanted, ready, updated, all: None }
            }
            "ReplicaSet" => {
                let ReplicaSetStatus { observed_generation, ready_replicas, replicas, .. } = status_of(workload);
                Self { observed_generation, wanted, ready: ready_replicas, updated: Some(wanted), all: Some(replicas) }
            }
            // A Job is done by its conditions alone.
            _ => {
                let wanted = workload.at("/spec/parallelism").parse().unwrap_or(0);
                Self { observed_generation: Some(i64::MAX), wanted, ..Self::default() }
            }
        }
    }

    fn is_complete(&self, workload: &Object) -> bool {
        // A DaemonSet's strategy has the same shape, less the partition.
        let strategy: StatefulSetUpdateStrategy = workload.at("/spec/updateStrategy").parse().unwrap_or_default();
        let rolls = strategy.type_.as_deref() != Some("OnDelete")
            && strategy.rolling_update.and_then(|update| update.partition).unwrap_or(0) == 0;
        let wanted = Some(self.wanted);
        self.ready >= wanted && (self.updated >= wanted || !rolls) && self.all <= wanted
    }
}

pub fn not_ready(index: &Index<'_>, workload: &Object, runs_pods: bool) -> Option<NotReady> {
    if let Some(failed) = workload.condition("Failed").filter(|_| workload.has_condition("Failed")) {
        return Some(NotReady::Failed {
            kind: NotReadyReason::PodsFailing,
            cause: failed.get("message").text().into(),
        });
    }
    let rollout = Rollout::of(workload);
    let is_paused = ["/spec/paused", "/spec/suspend"].iter().any(|flag| workload.at(flag).bool() == Some(true));
    let is_seen = rollout.observed_generation >= workload.at("/metadata/generation").int();
    if is_paused || workload.has_condition("Complete") || (is_seen && rollout.wanted == 0) {
        return None;
    }
    let Some(maker) = maker(index, workload).filter(|_| is_seen || !workload.is("Deployment")) else {
        return Some(NotReady::Progressing("its controller has not seen it".into()));
    };
    let (pods, asked_of_maker) = (index.children(maker), maker.at("/spec/replicas").parse::<i32>());
    if (!runs_pods && (!pods.is_empty() || asked_of_maker == Some(0))) || (is_seen && rollout.is_complete(workload)) {
        return None;
    }
    let lacks_pods = (pods.len() as i32) < asked_of_maker.unwrap_or(rollout.wanted);
    let trouble = pods.iter().find_map(|pod| pod::trouble(index, pod));
    let trouble = trouble.or_else(|| refusal(index, maker).filter(|_| lacks_pods));
    trouble.or(Some(NotReady::Progressing(format!(
        "{} of {} pods are ready",
        rollout.ready.unwrap_or(0),
        rollout.wanted
    ))))
}

/// What creates a workload's pods: for a Deployment, its newest ReplicaSet.
fn maker<'a>(index: &Index<'a>, workload: &'a Object) -> Option<&'a Object> {
    if !workload.is("Deployment") {
        return Some(workload);
    }
    let revision = |object: &'a Object| object.annotation("deployment.kubernetes.io/revision").text();
    index.children(workload).iter().copied().find(|set| revision(set) == revision(workload))
}

/// An event has no `Status`, only its words.
fn refusal(index: &Index<'_>, maker: &Object) -> Option<NotReady> {
    const FOR_GOOD: [&str; 3] = ["violates PodSecurity", "security context constraint", " is invalid: "];
    let events = index.events(maker, &["FailedCreate"]);
    let cause = message(events.last()?).trim_start_matches("Error creating: ").to_owned();
    let attempts = Some(events.iter().map(|event| event.count.unwrap_or(1)).sum());
    Some(match FOR_GOOD.iter().any(|sign| cause.contains(sign)) {
        true => NotReady::Failed { kind: NotReadyReason::PodsRefused, cause },
        false => NotReady::Troubled { kind: NotReadyReason::PodsRefused, cause, attempts },
    })
}
