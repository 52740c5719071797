//! The probe as a whole.

use super::{hook, pod, restless};
use crate::{
    cluster::{Api, ApiError, Cluster, ClusterError},
    evidence::{install::Resource, probe::ProbeEvidence},
    model::{Depth, Lineage, Objects, hook::Hook},
};

/// A fault of the machine. Whatever the stack does wrong is evidence instead.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

/// What is probed, and where.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub cluster: &'a Cluster,
    pub api: &'a Api,
    pub stack: &'a Objects,
    pub live: &'a Objects,
    pub served: &'a [Resource],
}

impl Subject<'_> {
    pub fn runs_pods(&self) -> bool {
        self.cluster.depth() == Depth::Pods
    }
}

/// Probes `stack`. `live` is all that is on the cluster, pods and events included, and `served` its kinds.
pub async fn run(
    cluster: &Cluster,
    api: &Api,
    stack: &Objects,
    live: &Objects,
    served: &[Resource],
) -> Result<ProbeEvidence, ProbeError> {
    let subject = Subject { cluster, api, stack, live, served };
    if !subject.runs_pods() {
        return Ok(ProbeEvidence { hooks: hook::call_all(subject).await?, ..ProbeEvidence::default() });
    }
    let lineage = Lineage::new(stack, live);
    let (hooks, pods, restless) =
        tokio::join!(hook::examine_all(subject), pod::view_all(subject, &lineage), restless::find(subject, &lineage));
    let refusals = cluster.audit_log().await?.map(|log| log.refusals.into_iter());
    let refusals = refusals.map(|entries| entries.filter(|entry| entry.account().is_some()).collect());
    Ok(ProbeEvidence { hooks: hooks?, pods, refusals, restless: restless? })
}

/// Waits until the hooks that `stack` declares answer, or plainly will not. A Service reaches a pod only some time
/// after the pod is ready, and whatever is applied in between would fail for no fault of its own.
pub async fn await_hooks(cluster: &Cluster, api: &Api, stack: &Objects, seen: &Objects) -> Result<(), ProbeError> {
    if cluster.depth() < Depth::Pods || Hook::all(stack).next().is_none() {
        return Ok(());
    }
    let served = api.resources().await?;
    let mut live: Objects = Hook::all(stack).map(|hook| hook.owner).collect();
    live.extend(["Namespace", "Service", "Pod"].into_iter().flat_map(|kind| seen.of_kind(kind)).cloned());
    hook::call_all(Subject { cluster, api, stack, live: &live, served: &served }).await?;
    Ok(())
}
