//! Telling when a cluster is the one asked for, and can run pods.

use k8s_openapi::api::core::v1::{Endpoints, Node, Pod};
use kube::{Api, Client, ResourceExt, api::ListParams};

use super::{ClusterError, ClusterRequest, access::until};
use crate::{manifest::InputError, model::KubeVersion};

/// An image or an existing cluster brings its own version, and a run must not pass for one on another.
pub fn check_version(request: &ClusterRequest, found: KubeVersion) -> Result<(), InputError> {
    match request.kubernetes {
        Some(asked) if asked != found && asked != KubeVersion::minor(found.minor) => Err(InputError::new(
            "",
            format!("Kubernetes {asked} was asked for, but this {} cluster runs {found}", request.provider),
        )),
        _ => Ok(()),
    }
}

/// Waits until every node is ready, and has lost the taint that says otherwise.
pub async fn until_nodes_take_pods(client: &Client) -> Result<(), ClusterError> {
    let api = Api::<Node>::all(client.clone());
    let ask = || async {
        let nodes = api.list(&ListParams::default()).await.map_err(|error| error.to_string())?.items;
        if nodes.is_empty() {
            return Err("none has registered".to_owned());
        }
        nodes.iter().find_map(|node| Some(format!("{}: {}", node.name_any(), obstacle(node)?))).map_or(Ok(()), Err)
    };
    until("the nodes", ask).await
}

fn obstacle(node: &Node) -> Option<String> {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    match conditions.find(|condition| condition.type_ == "Ready") {
        Some(ready) if ready.status == "True" => {
            taints.find(|taint| taint.key == "node.kubernetes.io/not-ready").map(|taint| taint.key.clone())
        }
        ready => Some(ready.and_then(|ready| ready.message.clone()).unwrap_or_else(|| "not ready".to_owned())),
    }
}

/// Waits until the cluster's name server has a ready pod.
pub async fn until_names_resolve(client: &Client) -> Result<(), ClusterError> {
    let api = Api::<Endpoints>::namespaced(client.clone(), "kube-system");
    let pods = Api::<Pod>::namespaced(client.clone(), "kube-system");
    let ask = || async {
        let subsets = api.get("kube-dns").await.map_err(|error| error.to_string())?.subsets;
        let served = subsets.iter().flatten().any(|subset| subset.addresses.iter().flatten().next().is_some());
        if served {
            return Ok(());
        }
        let servers =
            pods.list(&ListParams::default().labels("k8s-app=kube-dns")).await.map_err(|error| error.to_string())?;
        let containers = servers.into_iter().filter_map(|pod| pod.status?.container_statuses).flatten();
        let mut reasons = containers.filter_map(|container| container.state?.waiting?.message);
        Err(reasons.next().unwrap_or_else(|| "no pod is ready".to_owned()))
    };
    until("the cluster's DNS", ask).await
}
