//! The cluster once a stack has been removed.

use serde_json::json;

use crate::{
    client::{WriteOptions, answer},
    install::{InstallError, Target, installer::is_interceptor},
    model::{Lineage, Object, Objects},
};

/// Why a pod that every profile admits is refused, if something that remains could be the cause.
pub async fn pod_refusal(target: &Target<'_>, remaining: &Objects) -> Result<Option<String>, InstallError> {
    // The API server keeps an APIService with no Service for each CRD's group, for a moment longer than the CRD.
    let is_local = |object: &Object| object.is("APIService") && !object.at("/spec/service").exists();
    if !remaining.iter().any(|object| is_interceptor(object) && !is_local(object) && !object.is_of_harness()) {
        return Ok(None);
    }
    let security = json!({
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let pod = Object::new(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "shakedown-after-uninstall", "namespace": "default"},
        "spec": {"containers": [{"name": "idle", "image": "idle:1", "securityContext": security}]},
    }));
    let reply = answer(target.api.create(&pod, WriteOptions { dry_run: true, ..WriteOptions::default() }).await)?;
    Ok(reply.err().map(|status| status.to_string()))
}

/// A lease outlives its holder by up to a minute, which a new pod would have to wait out.
pub async fn release_leases(target: &Target<'_>, stack: &Objects, before: &Objects) -> Result<(), InstallError> {
    let (lineage, live) = (Lineage::new(stack, before), target.cache.objects());
    let pods: Vec<_> = before.of_kind("Pod").filter(|pod| lineage.shipped_ancestor(pod).is_some()).collect();
    let foreign = target.inventory.foreign(&live);
    for lease in live.of_kind("Lease").filter(|lease| !foreign.contains(lease.id())) {
        let holder = lease.at("/spec/holderIdentity").text();
        if pods.iter().any(|pod| holder.split('_').next() == Some(pod.name()) && !live.contains(pod.id())) {
            _ = answer(target.api.delete(lease, WriteOptions::default()).await)?;
        }
    }
    Ok(())
}
