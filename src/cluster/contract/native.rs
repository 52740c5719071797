//! What only the native provider promises.

use std::{env, path::Path, process::Command};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{LogParams, Patch, PatchParams};
use serde_json::json;

use super::{
    clauses::{PLAIN, an_image_loads, make_namespace},
    test_cluster::{IMAGE, TestCluster, available},
};
use crate::{
    model::ProviderKind,
    provider::{ClusterRequest, access::until, prerequisites},
};

async fn node(outside: bool) -> TestCluster {
    let test = TestCluster::start(&ClusterRequest { outside, ..ClusterRequest::new(ProviderKind::Native) }).await;
    make_namespace(&test, PLAIN).await;
    test
}

/// Waits until the status of a pod holds `words`.
async fn status_tells(test: &TestCluster, pod: &str, words: &str) {
    let pods = kube::Api::<Pod>::namespaced(test.client(), PLAIN);
    let ask = || async {
        let status = format!("{:?}", pods.get(pod).await.unwrap().status);
        if status.contains(words) { Ok(()) } else { Err(status) }
    };
    until(words, ask).await.unwrap();
}

/// Starts a pod that runs a script with a volume at `/volume`.
async fn run_with_volume(test: &TestCluster, name: &str, volume: &str, script: &str) {
    let script = json!(format!("{script} && echo finished; sleep inf"));
    let pod = format!(
        "apiVersion: v1
kind: Pod
metadata: {{name: {name}, namespace: {PLAIN}}}
spec:
  containers:
    - {{name: main, image: 'IMAGE', command: [sh, -c, {script}], volumeMounts: [{{name: it, mountPath: /volume}}]}}
  volumes: [{{name: it, {volume}}}]"
    );
    test.apply(&pod).await.unwrap();
    test.log(PLAIN, name, "finished").await;
}

fn host_settings() -> Vec<Option<String>> {
    let sysctls =
        ["vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "kernel/hostname", "net/ipv4/ip_forward"];
    let folders =
        ["/etc/cni", "/opt/cni", "/opt/containerd", "/var/lib/kubelet", "/var/log/pods", "/usr/libexec/kubernetes"];
    let sysctls = sysctls.map(|name| std::fs::read_to_string(format!("/proc/sys/{name}")).ok());
    sysctls.into_iter().chain(folders.map(|folder| Path::new(folder).exists().then(|| folder.to_owned()))).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stack_can_treat_it_as_a_machine_and_the_host_never_notices() {
    if !available(prerequisites(ProviderKind::Native).await) {
        return;
    }
    let before = host_settings();
    let test = node(true).await;
    an_image_loads(&test).await;

    // As a mesh's installer does. This plugin passes the previous one's result on, and leaves a mark.
    let install = r#"printf '%s\n' '#!/bin/sh' 'echo $CNI_ARGS >>/etc/cni/chained' 'sed "s/.*prevResult.://; s/,.type.:.marker.}//"' \
        >/volume/opt/cni/bin/marker && chmod +x /volume/opt/cni/bin/marker &&
        sed -i 's/"portmap"}/&,{"type":"marker"}/; s/"portMappings":true}}/&,{"type":"marker"}/' /volume/etc/cni/net.d/*"#;
    run_with_volume(&test, "installer", "hostPath: {path: /}", install).await;
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: plain},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    test.apply(claim).await.unwrap();
    run_with_volume(&test, "writer", "persistentVolumeClaim: {claimName: data}", "touch /volume/file").await;
    run_with_volume(&test, "reader", "hostPath: {path: /etc/cni}", "grep POD_NAME=reader /volume/chained").await;

    let pods = kube::Api::<Pod>::namespaced(test.client(), PLAIN);
    let guest = json!({"name": "guest", "image": IMAGE, "targetContainerName": "main", "command": ["ls", "/proc/1/root/volume"]});
    let patch = Patch::Strategic(json!({"spec": {"ephemeralContainers": [guest]}}));
    pods.patch_ephemeral_containers("writer", &PatchParams::default(), &patch).await.unwrap();
    status_tells(&test, "writer", "Completed").await;
    let guests = LogParams { container: Some("guest".into()), ..LogParams::default() };
    assert_eq!(pods.logs("writer", &guests).await.unwrap(), "file\n");

    assert_eq!(host_settings(), before);
    test.cluster.stop().await.unwrap();
}

/// Runs itself again under `fixtures/outside`, since a process has but one environment and one network.
#[tokio::test(flavor = "multi_thread")]
async fn pods_and_pulls_reach_the_outside_unless_it_is_off() {
    if !available(prerequisites(ProviderKind::Native).await) {
        return;
    }
    if env::var_os("OUTSIDE").is_none() {
        let mut again = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/outside"));
        again.arg(env::current_exe().unwrap()).arg("pods_and_pulls_reach_the_outside_unless_it_is_off");
        let report = again.output().unwrap();
        let told = String::from_utf8_lossy(&[report.stdout, report.stderr].concat()).into_owned();
        return assert!(told.contains("ok. 1 passed"), "{told}");
    }
    let pulled = "{apiVersion: v1, kind: Pod, metadata: {name: pulled, namespace: plain}, spec: {containers: [
        {name: main, image: 'registry.test:5000/busybox:1', imagePullPolicy: Always, command: [echo, pulled]}]}}";
    // By name and by address; in the Service range; in the pod range; and the host's own loopback.
    let dial = "for to in registry.test. 198.51.100.1 10.96.77.77 10.244.9.9 192.0.2.2; do
        socat /dev/null tcp4:$to:5000,connect-timeout=20 2>/dev/null && echo $to; done";

    let (open, closed) = tokio::join!(node(true), node(false));
    // Whatever earlier runs left in the store, this one has loaded nothing yet.
    closed.run(PLAIN, "early", "true", "").await.unwrap();
    status_tells(&closed, "early", "ErrImageNeverPull").await;
    for test in [&open, &closed] {
        an_image_loads(test).await;
        test.apply(pulled).await.unwrap();
    }
    assert_eq!(open.log(PLAIN, "pulled", "pulled").await, "pulled\n");
    assert_eq!(open.output(PLAIN, "dial", dial).await, "registry.test.\n198.51.100.1\nfinished\n");
    status_tells(&closed, "pulled", "failed to resolve reference").await;
    assert_eq!(closed.output(PLAIN, "dial", dial).await, "finished\n");
    tokio::try_join!(open.cluster.stop(), closed.cluster.stop()).unwrap();
}
