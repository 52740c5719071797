use serde_json::json;

use super::test_cluster::{TestCluster, objects};
use crate::{
    client::WriteOptions,
    host::http_client,
    model::{Profile, ProviderKind},
    provider::ClusterRequest,
};

const DAEMON_SET: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: default}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {nodeSelector: {kubernetes.io/os: linux}, containers: [{name: agent, image: agent}]}
";

#[tokio::test]
async fn two_control_planes_are_private_work_and_leave_nothing() {
    let (one, other) =
        tokio::join!(TestCluster::start("1.37", Profile::Default), TestCluster::start("1.31", Profile::Default));
    assert_eq!(other.api.fetch("/version").await.unwrap()["minor"], "31");
    let kubeconfig = other.cluster.access().kubeconfig.clone();
    drop(other);
    assert!(!kubeconfig.parent().unwrap().exists());

    let file = kube::config::Kubeconfig::read_from(&one.cluster.access().kubeconfig).unwrap();
    let server = file.clusters[0].cluster.clone().unwrap().server.unwrap();
    let stranger = http_client().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
    assert_eq!(stranger.get(format!("{server}/version")).send().await.unwrap().status(), 401);

    let streaming = kube::api::WatchParams::streaming_lists();
    let namespaces = kube::Api::<k8s_openapi::api::core::v1::Namespace>::all(one.cluster.access().client.clone());
    let first = futures::StreamExt::next(&mut Box::pin(namespaces.watch(&streaming, "").await.unwrap())).await;
    assert!(matches!(first, Some(Ok(kube::api::WatchEvent::Added(_)))), "a streaming list: {first:?}");

    one.cluster.restart_controllers().await.unwrap();
    one.install(DAEMON_SET).await;
    one.await_at("/api/v1/namespaces/default/pods", |pods| pods.at("/items").items().count() == 1).await;

    let misnamed =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "No!"}});
    one.try_out(misnamed).await.unwrap_err();
    let is_logged = || async {
        let refusals = one.cluster.audit_log().await.unwrap().unwrap().refusals;
        refusals.into_iter().find(|entry| entry.code == 422).ok_or("no entry")
    };
    let entry = crate::provider::access::until("the audit log", is_logged).await.unwrap();
    assert_eq!(
        (entry.user.as_str(), entry.verb.as_str(), entry.resource.as_str()),
        ("shakedown", "create", "configmaps")
    );

    one.cluster.stop().await.unwrap();
    drop(one);
    assert!(stranger.get(server).send().await.unwrap_err().is_connect());
}

#[tokio::test]
async fn a_collector_that_was_put_off_takes_what_was_orphaned_before_it_ran() {
    const PODS: &str = "/api/v1/namespaces/default/pods";
    let request = ClusterRequest { needs_gc_and_quota: false, ..ClusterRequest::new(ProviderKind::ControlPlane) };
    let test = TestCluster::of(&request).await;
    test.install(DAEMON_SET).await;
    test.await_at(PODS, |pods| pods.at("/items/0").exists()).await;
    for object in &objects(DAEMON_SET) {
        test.api.delete(object, WriteOptions::default()).await.unwrap();
    }
    assert_eq!(test.api.fetch(PODS).await.unwrap()["items"].as_array().unwrap().len(), 1);
    test.cluster.restart_controllers().await.unwrap();
    test.await_at(PODS, |pods| !pods.at("/items/0").exists()).await;
}
