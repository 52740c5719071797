//! Pod templates from which no pod is made yet, such as a CronJob's: the API server is asked whether it would admit one.

use serde_json::json;

use super::{InstallError, Target};
use crate::{
    client::{WriteOptions, answer},
    evidence::install::{NotReadyObject, NotReadyReason},
    host::timeouts,
    model::{Object, ObjectId, Objects, Workload},
};

pub async fn refused(target: &Target<'_>, stack: &Objects) -> Result<Vec<NotReadyObject>, InstallError> {
    let is_dormant = |object: &Object| {
        object.is("CronJob")
            || object.at("/spec/replicas").int() == Some(0)
            || object.at("/spec/suspend").bool() == Some(true)
    };
    let live = Vec::from_iter(
        stack.workloads().filter(|w| is_dormant(w.object)).filter_map(|w| target.cache.get(w.object.id())),
    );
    let mut refused = Vec::new();
    // A StatefulSet's controller adds the volumes of its claims.
    for workload in live.iter().filter_map(Workload::of).filter(|w| !w.object.at("/spec/volumeClaimTemplates").exists())
    {
        let (id, template) = (workload.object.id(), workload.template.value);
        let account = ObjectId::core("ServiceAccount", &id.namespace, "default");
        target.cache.wait(timeouts().reaction).until(|| target.cache.get(&account).is_some()).await;
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        (pod["metadata"]["name"], pod["metadata"]["namespace"]) =
            (json!(format!("{}-0", id.name)), json!(id.namespace));
        let options = WriteOptions { dry_run: true, ..WriteOptions::default() };
        let Err(status) = answer(target.api.create(&Object::new(pod), options).await)? else { continue };
        // The quota may be free by the time that the pod is due.
        if (status.is_forbidden() || status.is_invalid())
            && !status.is_denied_by_rbac()
            && !status.message.contains("exceeded quota")
        {
            refused.push(NotReadyObject {
                object: id.clone(),
                kind: NotReadyReason::PodsRefused,
                cause: status.message.clone(),
            });
        }
    }
    Ok(refused)
}
