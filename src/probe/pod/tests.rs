//! The three ways of looking into a pod, on a real one.

use serde_json::json;

use super::{exec, local, node};
use crate::{
    client::WriteOptions,
    cluster::Cluster,
    host::{Progress, cache_dir},
    model::{Object, ProviderKind},
    provider::ClusterRequest,
};

#[tokio::test]
async fn this_machines_kernel_the_nodes_shell_and_the_pods_own_cat_tell_the_same() {
    let image = cache_dir().unwrap().join("images/busybox.tar");
    if !image.exists() || std::env::var_os("SHAKEDOWN_ENGINE").is_none() {
        assert!(std::env::var_os("CI").is_none(), "this takes scripts/setup and scripts/engine");
        return eprintln!("skipped: this takes scripts/setup and scripts/engine");
    }
    let request = ClusterRequest { outside: false, ..ClusterRequest::new(ProviderKind::Kind) };
    let cluster = Cluster::start(&request, &Progress::silent()).await.unwrap();
    cluster.ready().await.unwrap();
    cluster.load_image(&image).await.unwrap();
    let (client, api) = (&cluster.access().client, cluster.access().api());
    let pod = Object::new(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "namespace": "default"},
        "spec": {"containers": [{
            "name": "web",
            "image": "shakedown.test/busybox:1",
            "command": ["httpd", "-f", "-p", "0.0.0.0:8080"],
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
            "securityContext": {"runAsUser": 4242},
        }]},
    }));
    let ready = async {
        loop {
            // The namespace's account may not exist yet.
            match api.apply(&pod, WriteOptions::default()).await {
                Ok(reply) if reply.object.has_condition("Ready") => break reply.object,
                _ => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
            }
        }
    };
    let pod = tokio::time::timeout(std::time::Duration::from_secs(300), ready).await.unwrap();

    for inside in [
        local::inside(&pod).unwrap(),
        node::inside(&cluster, &pod).await.unwrap(),
        exec::inside(&crate::client::Api::new(client.clone()), &pod).await,
    ] {
        assert_eq!(inside.sockets.unwrap().iter().map(ToString::to_string).collect::<Vec<_>>(), ["0.0.0.0:8080"]);
        assert_eq!((inside.processes[0].program.as_str(), inside.processes[0].uid), ("httpd", 4242));
    }
    cluster.stop().await.unwrap();
}
