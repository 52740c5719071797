//! Looks into containers on another machine, as far as their images and their kubelet allow.

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, api::AttachParams};
use tokio::io::AsyncReadExt;

use super::{
    procfs::{self, Inside},
    status,
};
use crate::{evidence::probe::Process, host::timeouts, model::Object};

const LARGEST_OUTPUT: u64 = 8 << 20;

/// One container with `cat` shows the sockets of the whole pod.
pub async fn inside(client: &Client, pod: &Object) -> Inside {
    let mut inside = Inside::default();
    let shares_processes =
        ["/spec/hostPID", "/spec/shareProcessNamespace"].map(|key| pod.at(key).bool()).contains(&Some(true));
    for status in status::running(pod) {
        let container = status.get("name").text();
        let output = tokio::time::timeout(timeouts().answer, cat(client, pod, container))
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        if output.contains("local_address") {
            inside.sockets = Some(procfs::listeners(&output));
        }
        let reported = status.at("/user/linux/uid").parse();
        let reported = reported.map(|uid| Process { container: container.into(), program: container.into(), uid });
        inside.processes.extend(procfs::process(container, &output).filter(|_| !shares_processes).or(reported));
    }
    inside
}

async fn cat(client: &Client, pod: &Object, container: &str) -> Option<String> {
    let files = procfs::SOCKET_TABLES.iter().chain(&["status"]).map(|name| format!("/proc/1/{name}"));
    let command: Vec<_> = std::iter::once("cat".to_owned()).chain(files).collect();
    let params = AttachParams::default().container(container).stderr(false);
    let mut process =
        Api::<Pod>::namespaced(client.clone(), pod.namespace()).exec(pod.name(), command, &params).await.ok()?;
    let mut output = String::new();
    process.stdout()?.take(LARGEST_OUTPUT).read_to_string(&mut output).await.ok()?;
    Some(output)
}
