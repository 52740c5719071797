//! The pods behind an object, and the events and logs that say why it is not as it should be.

use std::collections::{BTreeSet, HashMap};

use kube::api::{ListParams, LogParams};

use super::{context::World, error::Stop};
use crate::{
    evidence::scenario::Failure,
    model::{Field, Lineage, Object, ObjectId, Objects, wiring},
};

const MOST_EVENTS: usize = 6;
const MOST_PODS: usize = 2;
const LOG_LINES: i64 = 12;

/// Some objects, with what they own.
#[derive(Default)]
pub struct Behind {
    /// The objects and everything between them and their pods.
    owners: Vec<Object>,
    pub pods: Vec<Object>,
}

impl World<'_> {
    /// Follows owner references from each pod and ReplicaSet of the objects' namespaces up to the objects.
    pub async fn behind(&self, objects: &[Object]) -> Result<Behind, Stop> {
        let mut behind = Behind { owners: objects.to_vec(), pods: Vec::new() };
        let is_root = |object: &Object| objects.iter().any(|root| root.uid() == object.uid() || selects(root, object));
        let sets = self.api.resource("apps/v1", "ReplicaSet").await?;
        for namespace in objects.iter().map(Object::namespace).filter(|name| !name.is_empty()).collect::<BTreeSet<_>>()
        {
            let mut leaves = self.list_core("Pod", namespace, &Default::default()).await?;
            leaves.extend(self.api.list(&sets, namespace, &Default::default()).await?.objects);
            let mut known: HashMap<_, _> = leaves.iter().map(|leaf| (leaf.uid().to_owned(), leaf.clone())).collect();
            for leaf in leaves.iter().filter(|leaf| !leaf.is_deleted()) {
                let mut chain = vec![leaf.clone()];
                // Owner references can form a loop.
                while let Some(last) = chain.last().filter(|last| !is_root(last) && chain.len() < 10)
                    && let Some(owner) = self.owner(last, &mut known).await
                {
                    chain.push(owner);
                }
                if chain.last().is_some_and(is_root) {
                    behind.pods.extend(Some(leaf.clone()).filter(|leaf| leaf.is("Pod")));
                    behind.owners.extend(chain);
                }
            }
        }
        Ok(behind)
    }

    async fn owner(&self, object: &Object, known: &mut HashMap<String, Object>) -> Option<Object> {
        let reference =
            object.at("/metadata/ownerReferences").items().max_by_key(|owner| owner.get("controller").bool())?;
        let [version, kind, name, uid] = ["apiVersion", "kind", "name", "uid"].map(|key| reference.get(key).text());
        if !known.contains_key(uid) {
            let resource = self.api.resource(version, kind).await.ok()?;
            known.insert(uid.into(), self.api.get(&resource, object.namespace(), name).await.ok()??);
        }
        known.get(uid).cloned()
    }

    /// What the cluster says about these objects: false conditions, warnings, and the logs of their pods.
    /// Pods that are ready are quoted only with `all_pods`. It is a help, so what cannot be read is left out.
    pub async fn explain(&self, objects: &[Object], all_pods: bool) -> String {
        let behind = self.behind(objects).await.unwrap_or_default();
        let mut lines = Vec::new();
        for object in objects {
            for condition in object.at("/status/conditions").items().filter(|it| it.get("status").text() != "True") {
                let [kind, status, reason, message] =
                    ["type", "status", "reason", "message"].map(|key| condition.get(key).text());
                lines.push(
                    format!("condition {kind} is {status}: {reason} {message}").trim_end_matches([' ', ':']).to_owned(),
                );
            }
        }
        lines.extend(self.warnings(&behind.owners).await);
        for pod in behind.pods.iter().filter(|pod| all_pods || !pod.has_condition("Ready")).take(MOST_PODS) {
            lines.extend(cannot_start(pod));
            for status in
                statuses(pod).filter(has_run).filter(|status| all_pods || status.get("ready").bool() != Some(true))
            {
                let container = status.get("name").text();
                let params = LogParams { tail_lines: Some(LOG_LINES), limit_bytes: Some(4096), ..LogParams::default() };
                let log = self.api.log(pod, container, params).await;
                if !log.trim().is_empty() {
                    lines.push(format!("log of {}/{container}:", pod.name()));
                    lines.extend(log.lines().map(|line| format!("  {line}")));
                }
            }
        }
        lines.join("\n")
    }

    async fn warnings(&self, about: &[Object]) -> Vec<String> {
        let mut events = Vec::new();
        // The events of an object without a namespace are kept in `default`.
        let namespaces: BTreeSet<_> = about.iter().map(|object| object.namespace()).collect();
        for namespace in namespaces.into_iter().map(|name| if name.is_empty() { "default" } else { name }) {
            events.extend(
                self.list_core("Event", namespace, &ListParams::default().fields("type=Warning"))
                    .await
                    .unwrap_or_default(),
            );
        }
        events.retain(|event| about.iter().any(|object| object.uid() == event.at("/involvedObject/uid").text()));
        events.sort_by_cached_key(|event| event.at("/lastTimestamp").or(event.at("/eventTime")).text().to_owned());
        let line = |event: &Object| {
            let [kind, name, reason, message] =
                ["/involvedObject/kind", "/involvedObject/name", "/reason", "/message"].map(|at| event.at(at).text());
            format!("event of {kind} {name}: {reason}: {message}")
        };
        events[events.len().saturating_sub(MOST_EVENTS)..].iter().map(line).collect()
    }
}

fn selects(service: &Object, pod: &Object) -> bool {
    service.is("Service") && pod.is("Pod") && wiring::selects(service, &pod.labels())
}

/// A workload whose pods cannot start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hopeless {
    pub workload: ObjectId,
    pub why: String,
}

impl Hopeless {
    /// The failure of a step that waited for it. `what` ends with the words that lead up to the cause.
    pub fn ends(self, what: &str) -> Failure {
        Failure { workload: Some(self.workload.into()), ..Failure::new(format!("{what} {}", self.why)) }
    }
}

impl Behind {
    /// Why a pod cannot start, unless another one that is still starting may yet replace it.
    pub fn hopeless(&self) -> Option<Hopeless> {
        let finished = |pod: &Object| matches!(pod.at("/status/phase").text(), "Succeeded" | "Failed");
        let unready = || self.pods.iter().filter(|pod| !pod.has_condition("Ready") && !finished(pod));
        if unready().any(|pod| cannot_start(pod).is_none()) {
            return None;
        }
        let refused = |owner: &Object| {
            let failure = owner.condition("ReplicaFailure").filter(|_| owner.has_condition("ReplicaFailure"))?;
            Some(format!("{} cannot create a pod: {}", owner.id(), failure.get("message").text()))
        };
        let failing = unready().find_map(|pod| Some((pod, cannot_start(pod)?)));
        let (object, why) = failing.or_else(|| self.owners.iter().find_map(|owner| Some((owner, refused(owner)?))))?;
        let (none, owners) = (Objects::default(), self.owners.iter().collect());
        Some(Hopeless { workload: Lineage::new(&none, &owners).workload(object).id().clone(), why })
    }
}

pub fn statuses(pod: &Object) -> impl Iterator<Item = Field<'_>> {
    pod.at("/status/initContainerStatuses").items().chain(pod.at("/status/containerStatuses").items())
}

/// Whether the container of this status has started, now or earlier, and so has a log.
pub fn has_run(status: &Field<'_>) -> bool {
    !status.at("/state/waiting").exists() || status.at("/lastState/terminated").exists()
}

fn cannot_start(pod: &Object) -> Option<String> {
    const WAITING: [&str; 7] = [
        "CreateContainerConfigError",
        "CreateContainerError",
        "ErrImageNeverPull",
        "ErrImagePull",
        "ImagePullBackOff",
        "InvalidImageName",
        "RunContainerError",
    ];
    statuses(pod).filter(|status| status.get("ready").bool() != Some(true)).find_map(|status| {
        let (name, waiting) = (status.get("name").text(), status.at("/state/waiting"));
        let why = match waiting.get("reason").text() {
            reason if WAITING.contains(&reason) => format!("{reason}: {}", waiting.get("message").text()),
            _ if status.get("restartCount").int() >= Some(2) && !status.at("/state/running").exists() => {
                let exit = status.at("/state/terminated").or(status.at("/lastState/terminated"));
                format!("it keeps ending with {} (exit code {})", exit.get("reason").text(), exit.get("exitCode").value)
            }
            _ => return None,
        };
        Some(format!("the container {name} of the pod {} cannot start: {why}", pod.name()))
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn waiting(reason: &str, restarts: u32) -> Value {
        json!({"name": "main", "restartCount": restarts, "state": {"waiting": {"reason": reason}}})
    }

    #[rstest]
    #[case(vec![waiting("ErrImageNeverPull", 0)], true)]
    #[case(vec![waiting("CrashLoopBackOff", 2)], true)]
    #[case(vec![waiting("CrashLoopBackOff", 1)], false)]
    #[case(vec![waiting("ContainerCreating", 0)], false)]
    #[case(vec![waiting("CrashLoopBackOff", 5), waiting("ContainerCreating", 0)], false)]
    fn a_wait_is_hopeless_only_if_no_pod_is_starting(#[case] containers: Vec<Value>, #[case] hopeless: bool) {
        let pods = containers.into_iter().map(|status| Object::new(json!({"status": {"containerStatuses": [status]}})));
        assert_eq!(Behind { pods: pods.collect(), ..Behind::default() }.hopeless().is_some(), hopeless);
    }
}
