//! The probe as a whole.

use super::{Subject, pod, restless, webhook};
use crate::{evidence::probe::ProbeEvidence, model::Lineage, provider::ClusterError};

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
