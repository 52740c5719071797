//! k3s pulls the images of its own add-ons, one of them only when the first volume is claimed.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod},
};
use kube::{
    Api, Client,
    api::{DeleteParams, PostParams},
};

use crate::{
    model::ProviderKind,
    provider::{ClusterError, access::until},
};

const NAMESPACE: &str = "kube-system";

/// Has the node pull what its volume provisioner needs, while it still can.
pub async fn pull_provisioner(client: &Client) -> Result<(), ClusterError> {
    let config = Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE).get_opt("local-path-config").await?;
    let Some(helper) = config.and_then(|config| config.data?.remove("helperPod.yaml")) else { return Ok(()) };
    let mut helper: Pod = serde_saphyr::from_str(&helper)
        .map_err(|error| ClusterError::provider(ProviderKind::K3s, error.to_string()))?;
    // With no command it ends at once.
    helper.spec.get_or_insert_default().restart_policy = Some("Never".into());
    let pods = Api::<Pod>::namespaced(client.clone(), NAMESPACE);
    let name = pods.create(&PostParams::default(), &helper).await?.metadata.name.unwrap_or_default();
    let deployments = Api::<Deployment>::namespaced(client.clone(), NAMESPACE);
    let pulled = || async {
        let (pod, provisioner) = tokio::try_join!(pods.get(&name), deployments.get("local-path-provisioner"))
            .map_err(|error| error.to_string())?;
        let containers = pod.status.and_then(|status| status.container_statuses).unwrap_or_default();
        let has_helper = containers.iter().any(|container| !container.image_id.is_empty());
        let is_up = provisioner.status.is_some_and(|status| status.ready_replicas > Some(0));
        if has_helper && is_up { Ok(()) } else { Err("they are not pulled".to_owned()) }
    };
    until("the images of the volume provisioner", pulled).await?;
    pods.delete(&name, &DeleteParams::default().grace_period(0)).await?;
    Ok(())
}
