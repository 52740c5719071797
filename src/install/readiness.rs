//! Whether one object has come to rest, and if not, why. A pure function of the cluster's state.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use crate::{
    evidence::install::Trouble,
    model::{
        Field, Object, ObjectId, Objects,
        hook::{CaSource, Hook},
        rbac,
    },
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// On its way, as far as anyone can tell.
    Progressing(String),
    /// A controller has yet to act. It is waited for while anything else moves and a while longer, and never reported.
    Courtesy,
    /// A custom resource has no status yet, and may be of a kind that never gets one.
    Unanswered,
    /// Something is wrong, and may mend. `attempts` counts how often the cluster has tried, where it tells.
    Troubled { kind: Trouble, cause: String, attempts: Option<i64> },
    /// Nothing will mend it.
    Failed { kind: Trouble, cause: String },
}

impl Wait {
    /// Whether it is reported if it lasts.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Self::Courtesy | Self::Unanswered)
    }
}

/// The cluster's state, indexed by owner.
pub struct View<'a> {
    live: &'a Objects,
    has_pods: bool,
    children: HashMap<&'a str, Vec<&'a Object>>,
    /// By the object that they are about, oldest first.
    events: HashMap<&'a str, Vec<&'a Object>>,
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
        let (mut children, mut events) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for child in live.of_kind("Pod").chain(live.of_kind("ReplicaSet")).filter(|child| !child.is_deleted()) {
            child.owners().for_each(|owner| children.entry(owner).or_default().push(child));
        }
        for event in live.of_kind("Event") {
            events.entry(event.at("/involvedObject/uid").text()).or_default().push(event);
        }
        for events in events.values_mut() {
            events.sort_by_key(|event| event.resource_version().parse::<u64>().unwrap_or(0));
        }
        Self { live, has_pods, children, events }
    }

    /// `None` once the object is at rest.
    pub fn wait_for(&self, object: &'a Object) -> Option<Wait> {
        match object.id().kind.as_str() {
            _ if !object.id().is_built_in() => self.custom(object),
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

    /// Whether an object that is not ready is at fault is told by its pods, as it may need what no test cluster has.
    fn custom(&self, object: &Object) -> Option<Wait> {
        if !self.has_pods || object.id().is_cert_manager() {
            return None;
        }
        if object.at("/status").exists() {
            return object.condition("Ready").filter(|_| !object.has_condition("Ready")).map(|_| Wait::Courtesy);
        }
        let mut versions = self.live.definition_of(object.id())?.at("/spec/versions").items();
        versions.any(|version| version.at("/subresources/status").exists()).then_some(Wait::Unanswered)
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

    /// The events with these reasons, oldest first.
    fn events(&self, object: &Object, reasons: &[&str]) -> Vec<&'a Object> {
        let all = self.events.get(object.uid()).into_iter().flatten().copied();
        all.filter(|event| reasons.contains(&event.at("/reason").text())).collect()
    }

    fn refusal(&self, maker: &Object) -> Option<Wait> {
        let events = self.events(maker, &["FailedCreate"]);
        let cause = message(events.last()?).trim_start_matches("Error creating: ").to_owned();
        let attempts = Some(events.iter().map(|event| event.at("/count").int().unwrap_or(1)).sum());
        let is_policy = ["violates PodSecurity", "security context constraint", " is invalid: "]
            .iter()
            .any(|sign| cause.contains(sign));
        Some(match is_policy {
            true => Wait::Failed { kind: Trouble::PodsRefused, cause },
            false => Wait::Troubled { kind: Trouble::PodsRefused, cause, attempts },
        })
    }

    fn trouble_of(&self, pod: &Object) -> Option<Wait> {
        let troubled = |cause, attempts| Wait::Troubled { kind: Trouble::PodsFailing, cause, attempts };
        let statuses =
            || pod.at("/status/initContainerStatuses").items().chain(pod.at("/status/containerStatuses").items());
        for status in statuses().filter(|status| status.get("ready").bool() != Some(true)) {
            let (name, waiting) = (status.get("name").text(), status.at("/state/waiting"));
            let ended = status.at("/state/terminated").or(status.at("/lastState/terminated"));
            if status.at("/state/running").exists() {
                // However its last run ended, this one may come up.
                continue;
            }
            match waiting.get("reason").text() {
                "ErrImagePull" | "ImagePullBackOff" => {
                    let mut told = self.events(pod, &["Failed"]).into_iter().map(message);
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
                    let is_restarted = pod.at("/status/phase").text() != "Failed";
                    return Some(troubled(cause, status.get("restartCount").int().filter(|_| is_restarted)));
                }
                _ => {}
            }
        }
        let has_started = statuses().any(|status| !status.at("/state/waiting").exists());
        let unscheduled = pod.condition("PodScheduled").filter(|_| !pod.has_condition("PodScheduled"));
        let stalled = || self.stall(pod).filter(|_| !has_started);
        Some(troubled(unscheduled.map(|condition| words(&condition)).or_else(stalled)?, None))
    }

    /// Why a pod has no volumes or no sandbox. An event stays when its cause has gone, and the kubelet tries a mount
    /// again only after a pause of up to two minutes.
    fn stall(&self, pod: &Object) -> Option<String> {
        static MISSING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(secret|configmap) "([^"]+)" not found"#).expect("a valid pattern"));
        let is_mended = |event: &Object| match MISSING.captures(message(event)).map(|found| found.extract().1) {
            Some([kind, name]) => {
                let kind = if kind == "secret" { "Secret" } else { "ConfigMap" };
                self.live.contains(&ObjectId::core(kind, pod.namespace(), name))
            }
            None => false,
        };
        let events = self.events(pod, &["FailedMount", "FailedCreatePodSandBox", "Pulling", "Pulled"]);
        let mut failures = events.into_iter().rev().take_while(|event| event.at("/type").text() == "Warning");
        let lasting = failures.find(|event| !is_mended(event));
        lasting.filter(|_| !pod.has_condition("PodReadyToStartContainers")).map(|event| message(event).to_owned())
    }
}

fn message(event: &Object) -> &str {
    event.at("/message").text().trim_start_matches("(combined from similar events): ")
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

#[cfg(test)]
mod tests;
