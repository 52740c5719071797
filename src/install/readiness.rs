//! Whether one object has come to rest, and if not, why. A pure function of the cluster's state.

use std::collections::HashMap;

use crate::{
    evidence::install::Trouble,
    model::{
        Field, Object, Objects,
        hook::{CaSource, Hook},
        rbac,
    },
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// On its way, as far as anyone can tell.
    Progressing(String),
    /// A controller of the cluster has yet to act. It is waited for briefly, and never reported.
    Courtesy,
    /// Something is wrong, and may mend. `attempts` counts how often the cluster has tried, where it tells.
    Troubled { kind: Trouble, cause: String, attempts: Option<i64> },
    /// Nothing will mend it.
    Failed { kind: Trouble, cause: String },
}

/// The cluster's state, indexed by owner.
pub struct View<'a> {
    live: &'a Objects,
    has_pods: bool,
    children: HashMap<&'a str, Vec<&'a Object>>,
    warnings: HashMap<&'a str, Vec<&'a Object>>,
}

/// Why the server will not serve a CRD.
pub fn definition_fault(crd: &Object) -> Option<String> {
    let denied = |kind| crd.condition(kind).filter(|condition| condition.get("status").text() == "False");
    let has_ca = Hook::of(crd).iter().any(Hook::has_ca);
    let bad_bundle = denied("Established").filter(|c| c.get("reason").text() == "InvalidCABundle" && !has_ca);
    Some(denied("NamesAccepted").or(bad_bundle)?.get("message").text().to_owned())
}

impl<'a> View<'a> {
    pub fn new(live: &'a Objects, has_pods: bool) -> Self {
        let (mut children, mut warnings) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for child in live.of_kind("Pod").chain(live.of_kind("ReplicaSet")).filter(|child| !child.is_deleted()) {
            child.owners().for_each(|owner| children.entry(owner).or_default().push(child));
        }
        for event in live.of_kind("Event").filter(|event| event.json()["type"] == "Warning") {
            warnings.entry(event.at("/involvedObject/uid").text()).or_default().push(event);
        }
        Self { live, has_pods, children, warnings }
    }

    /// `None` once the object is at rest.
    pub fn wait_for(&self, object: &'a Object) -> Option<Wait> {
        match object.id().kind.as_str() {
            _ if !object.id().is_built_in() => None,
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => self.workload(object),
            "Pod" if self.has_pods && !is_up(object) => {
                Some(self.trouble_of(object).unwrap_or(progressing("not ready")))
            }
            "CustomResourceDefinition" if !object.has_condition("Established") => {
                Some(match definition_fault(object) {
                    Some(cause) => Wait::Troubled { kind: Trouble::NotReady, cause, attempts: None },
                    None => progressing("not established"),
                })
            }
            "APIService" if !object.has_condition("Available") => {
                let cause = object.condition("Available").map(|condition| condition.get("message").text().to_owned());
                Some(cause.map_or(progressing("not available"), |cause| Wait::Troubled {
                    kind: Trouble::NotReady,
                    cause,
                    attempts: None,
                }))
            }
            "ClusterRole" if object.at("/aggregationRule").exists() => self.aggregation(object),
            _ => self.injection(object),
        }
    }

    fn aggregation(&self, role: &Object) -> Option<Wait> {
        let rules = |role: &'a Object| role.json()["rules"].as_array().into_iter().flatten();
        let wanted: Vec<_> = rbac::aggregated_into(self.live, role).into_iter().flat_map(rules).collect();
        let held: Vec<_> = role.json()["rules"].as_array().into_iter().flatten().collect();
        let is_done = wanted.iter().all(|rule| held.contains(rule)) && held.iter().all(|rule| wanted.contains(rule));
        (!is_done).then_some(Wait::Courtesy)
    }

    /// A real injector takes its time; the stand-in has been waited for already.
    fn injection(&self, object: &Object) -> Option<Wait> {
        CaSource::of(object).filter(|_| self.has_pods)?.resolve(self.live)?;
        Hook::of(object).iter().any(|hook| !hook.has_ca()).then_some(Wait::Courtesy)
    }

    fn workload(&self, object: &'a Object) -> Option<Wait> {
        let count = |pointer| object.at(pointer).int().unwrap_or(0);
        let kind = object.id().kind.as_str();
        if let Some(failed) = object.condition("Failed").filter(|_| object.has_condition("Failed")) {
            return Some(Wait::Failed { kind: Trouble::PodsFailing, cause: failed.get("message").text().into() });
        }
        let wanted = match kind {
            "DaemonSet" => count("/status/desiredNumberScheduled"),
            "Job" => count("/spec/parallelism"),
            _ => count("/spec/replicas"),
        };
        let is_held =
            [object.at("/spec/paused"), object.at("/spec/suspend")].iter().any(|flag| flag.bool() == Some(true));
        let is_seen = kind == "Job" || count("/status/observedGeneration") >= count("/metadata/generation");
        if is_held || object.has_condition("Complete") || (is_seen && wanted == 0) {
            return None;
        }
        let Some(maker) = self.maker(object).filter(|_| is_seen || kind != "Deployment") else {
            return Some(progressing("its controller has not seen it"));
        };
        let pods = self.children.get(maker.uid()).map_or(&[][..], Vec::as_slice);
        if !self.has_pods && (!pods.is_empty() || maker.at("/spec/replicas").int() == Some(0)) {
            return None;
        }
        let (ready, updated) = match kind {
            "DaemonSet" => (count("/status/numberAvailable"), count("/status/updatedNumberScheduled")),
            "Deployment" => (count("/status/availableReplicas"), count("/status/updatedReplicas")),
            "StatefulSet" => (count("/status/readyReplicas"), count("/status/updatedReplicas")),
            _ => (count("/status/readyReplicas"), wanted),
        };
        let strategy = object.at("/spec/updateStrategy");
        let rolls = strategy.get("type").text() != "OnDelete"
            && strategy.at("/rollingUpdate/partition").int().unwrap_or(0) == 0;
        if kind != "Job"
            && is_seen
            && ready >= wanted
            && (updated >= wanted || !rolls)
            && count("/status/replicas") <= wanted
        {
            return None;
        }
        let trouble = pods.iter().find_map(|pod| self.trouble_of(pod));
        let refusal =
            || self.refusal(maker).filter(|_| (pods.len() as i64) < maker.at("/spec/replicas").int().unwrap_or(wanted));
        Some(trouble.or_else(refusal).unwrap_or(progressing(&format!("{ready} of {wanted} pods are ready"))))
    }

    /// What creates a workload's pods: for a Deployment, its newest ReplicaSet.
    fn maker(&self, workload: &'a Object) -> Option<&'a Object> {
        if !workload.is("Deployment") {
            return Some(workload);
        }
        let revision = |object: &'a Object| object.annotation("deployment.kubernetes.io/revision").text();
        self.children.get(workload.uid())?.iter().copied().find(|set| revision(set) == revision(workload))
    }

    fn warning(&self, object: &Object, reasons: &[&str]) -> Option<String> {
        let events =
            self.warnings.get(object.uid())?.iter().filter(|event| reasons.contains(&event.at("/reason").text()));
        let newest = events.max_by_key(|event| event.resource_version().parse::<u64>().unwrap_or(0))?;
        Some(newest.at("/message").text().trim_start_matches("(combined from similar events): ").to_owned())
    }

    fn refusal(&self, maker: &Object) -> Option<Wait> {
        let cause = self.warning(maker, &["FailedCreate"])?;
        let cause = cause.trim_start_matches("Error creating: ").to_owned();
        let is_policy = ["violates PodSecurity", "security context constraint", " is invalid: "]
            .iter()
            .any(|sign| cause.contains(sign));
        Some(match is_policy {
            true => Wait::Failed { kind: Trouble::PodsRefused, cause },
            false => Wait::Troubled { kind: Trouble::PodsRefused, cause, attempts: None },
        })
    }

    fn trouble_of(&self, pod: &Object) -> Option<Wait> {
        let troubled = |cause, attempts| Wait::Troubled { kind: Trouble::PodsFailing, cause, attempts };
        let statuses =
            || pod.at("/status/initContainerStatuses").items().chain(pod.at("/status/containerStatuses").items());
        for status in statuses().filter(|status| status.get("ready").bool() != Some(true)) {
            let (name, waiting) = (status.get("name").text(), status.at("/state/waiting"));
            let ended = status.at("/state/terminated").or(status.at("/lastState/terminated"));
            match waiting.get("reason").text() {
                "ErrImagePull" | "ImagePullBackOff" => {
                    let mut told =
                        self.warnings.get(pod.uid()).into_iter().flatten().map(|event| event.at("/message").text());
                    let cause = told.rfind(|message| message.starts_with("Failed to pull"));
                    return Some(troubled(cause.unwrap_or(waiting.get("message").text()).into(), None));
                }
                "ErrImageNeverPull" | "InvalidImageName" => {
                    return Some(Wait::Failed { kind: Trouble::PodsFailing, cause: words(&waiting) });
                }
                "CreateContainerConfigError" | "CreateContainerError" => return Some(troubled(words(&waiting), None)),
                reason if ended.get("exitCode").int().is_some_and(|code| code != 0 || reason == "CrashLoopBackOff") => {
                    let cause =
                        format!("container {name} exits with code {}: {}", ended.get("exitCode").value, words(&ended));
                    return Some(troubled(cause, status.get("restartCount").int()));
                }
                _ => {}
            }
        }
        let has_started = statuses().any(|status| !status.at("/state/waiting").exists());
        let unscheduled = pod.condition("PodScheduled").filter(|_| !pod.has_condition("PodScheduled"));
        let stalled = || self.warning(pod, &["FailedMount", "FailedCreatePodSandBox"]).filter(|_| !has_started);
        Some(troubled(unscheduled.map(|condition| words(&condition)).or_else(stalled)?, None))
    }
}

fn is_up(pod: &Object) -> bool {
    pod.has_condition("Ready") || pod.at("/status/phase").text() == "Succeeded"
}

fn progressing(state: &str) -> Wait {
    Wait::Progressing(state.into())
}

fn words(state: &Field<'_>) -> String {
    state.get("message").or(state.get("reason")).text().trim().to_owned()
}
