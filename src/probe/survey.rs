//! The probe as a whole.

use super::{Subject, pod, restless, webhook};
use crate::{
    client::{Api, ApiError},
    cluster::Cluster,
    evidence::probe::{ProbeEvidence, WebhookCall},
    model::{Lineage, Objects, webhook::Webhook},
    provider::ClusterError,
};

/// Fails only for a fault of the machine. Whatever the stack does wrong is evidence instead.
pub async fn run(subject: Subject<'_>) -> Result<ProbeEvidence, ClusterError> {
    let Subject { cluster, stack, live, .. } = subject;
    if !subject.runs_pods() {
        return Ok(ProbeEvidence { hooks: webhook::call_all(subject).await?, ..ProbeEvidence::default() });
    }
    let lineage = Lineage::new(stack, live);
    let (hooks, pods, restless) = tokio::join!(
        webhook::examine_all(subject),
        pod::view_all(subject, &lineage),
        restless::find(subject, &lineage)
    );
    let refusals = cluster.audit_log().await?.map(|log| log.refusals.into_iter());
    let refusals = refusals.map(|entries| entries.filter(|entry| entry.account().is_some()).collect());
    Ok(ProbeEvidence { hooks: hooks?, pods, refusals, restless })
}

/// Waits until the hooks that `stack` declares answer, or plainly will not. A Service reaches a pod only some time
/// after the pod is ready, and whatever is applied in between would fail for no fault of its own.
pub async fn await_hooks(
    cluster: &Cluster,
    api: &Api,
    stack: &Objects,
    earlier: &[WebhookCall],
) -> Result<Vec<WebhookCall>, ApiError> {
    if Webhook::all(stack).next().is_none() {
        return Ok(Vec::new());
    }
    let (served, seen) = (api.resources().await?, cluster.cache().objects());
    let mut live: Objects = Webhook::all(stack).map(|hook| hook.owner).collect();
    live.extend(["Namespace", "Service", "Pod"].into_iter().flat_map(|kind| seen.of_kind(kind)).cloned());
    webhook::call_all(Subject { cluster, api, stack, live: &live, served: &served, earlier }).await
}
