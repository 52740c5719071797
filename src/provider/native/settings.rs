//! The configuration of each program of a native node.

use std::path::Path;

use serde_json::{Value, json};

use super::{
    network::{DNS_SERVICE_ADDRESS, NODE_ADDRESS, OUTSIDE_DNS, POD_RANGE},
    pause,
};
use crate::{model::KubeVersion, provider::components::flags};

pub const NODE_NAME: &str = "shakedown";

/// Routed, as on kind, so that Services work without the kernel's bridge filter.
pub fn cni() -> Value {
    json!({"cniVersion": "0.3.1", "name": "shakedown", "plugins": [
        {"type": "ptp", "mtu": 1500, "ipam": {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]}},
        {"type": "portmap", "capabilities": {"portMappings": true}},
    ]})
}

/// Low ports are open to all, as on kind and k3s, so that a stack meets the same rules on each.
pub fn containerd() -> String {
    let image = pause::IMAGE;
    format!(
        r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
restrict_oom_score_adj = true
disable_apparmor = true
enable_unprivileged_ports = true
cni = {{ bin_dir = "/opt/cni/bin", conf_dir = "/etc/cni/net.d" }}
registry = {{ config_path = "/etc/containerd/certs.d" }}
"#
    )
}

/// The kubelet shares the machine, so it neither reserves, evicts nor collects anything.
pub fn kubelet(cgroup: &str) -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": "ca.crt"}},
        "tlsCertFile": "kubelet.crt",
        "tlsPrivateKeyFile": "kubelet.key",
        "clusterDNS": [DNS_SERVICE_ADDRESS],
        "clusterDomain": "cluster.local",
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": format!("/{cgroup}"),
        "enforceNodeAllocatable": [],
        "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "failSwapOn": false,
        "failCgroupV1": false,
        "oomScoreAdj": 0,
        "maxPods": 250,
        "serializeImagePulls": false,
        "registryPullQPS": 0,
        "kubeAPIQPS": 1000,
        "kubeAPIBurst": 2000,
        // How soon a changed Secret or ConfigMap reaches a pod; a minute by default.
        "syncFrequency": "5s",
    })
}

pub fn kubelet_flags(version: KubeVersion, folder: &Path) -> Vec<String> {
    let mut args = flags([
        ("config", &*folder.join("kubelet.json").to_string_lossy()),
        ("kubeconfig", "kubelet.kubeconfig"),
        ("node-ip", &NODE_ADDRESS.to_string()),
        ("container-runtime-endpoint", "unix:///run/containerd/containerd.sock"),
    ]);
    args.extend(flags((version.minor < 24).then_some(("container-runtime", "remote"))));
    args
}

/// The zeros keep it from setting limits of connection tracking, some of which are the whole host's.
pub fn kube_proxy_flags() -> Vec<String> {
    flags([
        ("kubeconfig", "proxy.kubeconfig"),
        ("cluster-cidr", POD_RANGE),
        ("iptables-min-sync-period", "0s"),
        ("oom-score-adj", "0"),
        ("conntrack-max-per-core", "0"),
        ("conntrack-tcp-timeout-established", "0"),
        ("conntrack-tcp-timeout-close-wait", "0"),
    ])
}

pub fn scheduler_flags() -> Vec<String> {
    flags([("kubeconfig", "scheduler.kubeconfig"), ("secure-port", "0"), ("leader-elect", "false")])
}

pub fn coredns(outside: bool) -> String {
    let rest =
        if outside { format!("forward . {OUTSIDE_DNS}") } else { "template ANY ANY {\n rcode NXDOMAIN\n}".into() };
    format!(
        "cluster.local in-addr.arpa ip6.arpa {{
  bind {NODE_ADDRESS}
  kubernetes {{
    kubeconfig dns.kubeconfig shakedown
    pods insecure
  }}
}}
. {{
  bind {NODE_ADDRESS}
  {rest}
}}
"
    )
}
