//! Deletes the pods of the stack's workloads, and sees what has changed once they are back.

use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use kube::api::LogParams;
use serde_json::json;

use super::{
    Rig,
    rig::{is_users_resource, readiness},
};
use crate::{
    client::{Recording, Transition, WriteOptions, answer},
    evidence::{
        resilience::Restart,
        runtime::{Cause, ContainerLog},
    },
    host::{Wait, timeouts},
    install::InstallError,
    model::{Lineage, Object, ObjectId, Objects, Workload, diff},
};

/// In seconds. Many programs ignore SIGTERM, and would only be waited for.
const SHORT_GRACE: u32 = 2;
const LONG_GRACE: u32 = 30;

/// A restart that is under way.
pub struct Restarting {
    pub evidence: Restart,
    before: Objects,
    recording: Recording,
    /// When the new pods were at work, and how many transitions had been recorded by then.
    at_work: (Instant, usize),
}

impl Rig<'_> {
    /// The pods to delete, each with its workload. A StatefulSet loses one, since it may need a quorum.
    pub fn pods(&self) -> Vec<(ObjectId, Object)> {
        let (own, mut pods) = (self.own(), Vec::<(ObjectId, Object)>::new());
        let lineage = Lineage::new(&self.stack, &own);
        for pod in
            own.of_kind("Pod").filter(|pod| pod.has_condition("Ready") && lineage.shipped_ancestor(pod).is_some())
        {
            let id = lineage.workload(pod).id();
            let is_first = !pods.iter().any(|(other, _)| other == id);
            let is_replaced = id.is("Deployment") || id.is("DaemonSet") || (id.is("StatefulSet") && is_first);
            if is_replaced && !self.broken.iter().any(|broken| broken.object == *id) {
                pods.push((id.clone(), pod.clone()));
            }
        }
        pods
    }

    /// Returns when the new pods are at work. `logs` are those of the old ones.
    pub async fn restart(
        &self,
        pods: Vec<(ObjectId, Object)>,
        logs: &[ContainerLog],
    ) -> Result<Restarting, InstallError> {
        let _shaking = self.cluster.disturb(Cause::Shake);
        let (before, recording) = (self.own(), self.cluster.cache().record());
        let delete = async |(workload, pod): &(ObjectId, Object)| {
            let options = WriteOptions { grace_seconds: Some(grace(workload, pod)), ..WriteOptions::default() };
            answer(self.api.delete(pod, options).await).map(|reply| reply.is_ok())
        };
        let were_deleted = try_join_all(pods.iter().map(delete)).await?;
        let (mut workloads, pods): (Vec<_>, Vec<_>) =
            pods.into_iter().zip(were_deleted).filter_map(|(pod, was)| was.then_some(pod)).unzip();
        workloads.sort();
        workloads.dedup();
        let longest = Duration::from_secs(LONG_GRACE.into()) + timeouts().pod_exit;
        self.until(longest, || pods.iter().all(|pod| self.is_gone(pod))).await;
        let leases = self.release_leases(&before, &pods).await?;
        let mut evidence = Restart { workloads, unsettled: self.recovered().await, ..Restart::default() };
        if evidence.unsettled.is_empty() {
            let is_taken = |id: &ObjectId| self.cluster.cache().get(id).is_none_or(|lease| !holder(&lease).is_empty());
            self.until(timeouts().propagation, || leases.iter().all(is_taken)).await;
            self.await_first_lines(&evidence.workloads, logs).await;
        }
        evidence.hooks = self.call_hooks().await?;
        // Until its own webhooks are routed, a controller is silent because it cannot write.
        let at_work = (Instant::now(), recording.transitions().len());
        Ok(Restarting { evidence, before, recording, at_work })
    }

    /// Lets the controllers go over all that they find, and tells what came of it.
    pub async fn after_restart(
        &self,
        Restarting { mut evidence, before, recording, at_work: (since, recorded) }: Restarting,
        restless: &[ObjectId],
    ) -> Restart {
        let lineage = Lineage::new(&self.stack, &before);
        let is_ready = |object: &Object| readiness(object).is_some_and(|ready| object.has_condition(ready));
        let were_ready = before.iter().filter(|o| is_users_resource(o) && lineage.is_of_stack(o) && is_ready(o));
        let were_ready: Vec<_> = were_ready.map(Object::id).collect();
        let not_ready = || were_ready.iter().filter_map(|id| self.cluster.cache().get(id)).filter(|now| !is_ready(now));
        if evidence.unsettled.is_empty() {
            let is_work = |change: &&Transition| {
                let object = change.after.iter().chain(&change.before).next();
                object.is_some_and(|o| !o.is_heartbeat() && lineage.is_of_stack(o) && !restless.contains(o.id()))
            };
            let writes = || recording.since(recorded).iter().filter(is_work).count();
            for _ in 0..5 {
                let earlier = writes();
                // The silence may have begun while the steps were repeated.
                let silent_for = if earlier == 0 { since.elapsed() } else { Duration::ZERO };
                if !self.until((timeouts().silence * 4).saturating_sub(silent_for), || writes() != earlier).await {
                    break;
                }
            }
            self.until(timeouts().back_off, || not_ready().next().is_none()).await;
            evidence.unsettled = self.recovered().await;
        }
        (evidence.were_ready, evidence.ended) = (were_ready.len(), Some(jiff::Timestamp::now()));
        evidence.not_ready = not_ready().map(|object| (object.id().clone(), why_not_ready(&object))).collect();
        for Transition { before: old, after: new } in recording.transitions() {
            let Some(old) = old.filter(|old| before.get(old.id()).is_some_and(|first| first.uid() == old.uid())) else {
                continue;
            };
            match new.filter(|new| new.uid() == old.uid()) {
                None => evidence.deleted.push(old.metadata()),
                Some(new) => {
                    let template = Workload::of(&new).filter(|workload| !workload.is_derived() && !new.is("Pod"));
                    let Some(template) = template.map(|workload| workload.template.pointer) else { continue };
                    let mut changes = diff::of_content(&old, &new);
                    changes.retain(|change| change.is_under(&template));
                    evidence.rolled.extend((!changes.is_empty()).then(|| (new.id().clone(), changes)));
                }
            }
        }
        evidence
    }

    /// Gives up the old pods' leases for them, which spares their successors a wait of up to a minute.
    async fn release_leases(&self, before: &Objects, pods: &[Object]) -> Result<Vec<ObjectId>, InstallError> {
        let mut released = Vec::new();
        for lease in before.of_kind("Lease") {
            if !pods.iter().any(|pod| holder(lease).split('_').next() == Some(pod.name())) {
                continue;
            }
            let patch = json!([
                {"op": "test", "path": "/spec/holderIdentity", "value": holder(lease)},
                {"op": "replace", "path": "/spec/holderIdentity", "value": ""},
            ]);
            if let Ok(reply) = answer(self.api.patch(lease, &patch, WriteOptions::default()).await)? {
                self.cluster.cache().catch_up_with(&[reply.object]).await;
            }
            released.push(lease.id().clone());
        }
        Ok(released)
    }

    /// With no readiness probe a pod is Ready before its program has done anything.
    async fn await_first_lines(&self, workloads: &[ObjectId], logs: &[ContainerLog]) {
        let own = self.own();
        let lineage = Lineage::new(&self.stack, &own);
        let pods = own.of_kind("Pod").filter(|pod| workloads.contains(lineage.workload(pod).id()));
        let containers = pods.flat_map(|pod| pod.at("/spec/containers").items());
        let first_line = containers.map(async |container| {
            let (pod, name) = (container.object, container.get("name").text());
            let has_logged = |log: &ContainerLog| {
                log.workload == *lineage.workload(pod).id() && log.container == name && !log.tail.is_empty()
            };
            if container.get("readinessProbe").exists() || !logs.iter().any(has_logged) {
                return;
            }
            let params = || LogParams { tail_lines: Some(1), ..LogParams::default() };
            let mut wait = Wait::polling_slowly(timeouts().controller_retry.min(self.limit));
            while self.api.log(pod, name, params()).await.is_empty() && wait.again().await {}
        });
        join_all(first_line).await;
    }
}

/// A pod with state, or with a hook for its end, gets the time to put things in order.
fn grace(workload: &ObjectId, pod: &Object) -> u32 {
    let has_hook = pod.at("/spec/containers").items().any(|container| container.at("/lifecycle/preStop").exists());
    let most = if has_hook || workload.is("StatefulSet") { LONG_GRACE } else { SHORT_GRACE };
    pod.at("/spec/terminationGracePeriodSeconds").parse().unwrap_or(most).min(most)
}

fn holder(lease: &Object) -> &str {
    lease.at("/spec/holderIdentity").text()
}

fn why_not_ready(resource: &Object) -> String {
    let Some(condition) = readiness(resource).and_then(|ready| resource.condition(ready)) else {
        return "its Ready condition is gone".into();
    };
    let [kind, status, reason, message] = ["type", "status", "reason", "message"].map(|key| condition.get(key).text());
    format!("condition {kind} is {status}: {reason} {message}").trim_end_matches([' ', ':']).to_owned()
}
