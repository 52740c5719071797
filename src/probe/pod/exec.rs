//! Looks into containers on another machine, as far as their images and their kubelet allow.

use super::{
    procfs::{self, Inside},
    status,
};
use crate::{client::Api, evidence::probe::Process, host::timeouts, model::Object};

/// One container with `cat` shows the sockets of the whole pod.
pub async fn inside(api: &Api, pod: &Object) -> Inside {
    let mut inside = Inside::default();
    let shares_processes =
        ["/spec/hostPID", "/spec/shareProcessNamespace"].map(|key| pod.at(key).bool()).contains(&Some(true));
    for status in status::running(pod) {
        let container = status.get("name").text();
        let output =
            tokio::time::timeout(timeouts().answer, cat(api, pod, container)).await.ok().flatten().unwrap_or_default();
        if output.contains("local_address") {
            inside.sockets = Some(procfs::listeners(&output));
        }
        let reported = status.at("/user/linux/uid").parse();
        let reported = reported.map(|uid| Process { container: container.into(), program: container.into(), uid });
        inside.processes.extend(procfs::process(container, &output).filter(|_| !shares_processes).or(reported));
    }
    inside
}

async fn cat(api: &Api, pod: &Object, container: &str) -> Option<String> {
    let files = procfs::SOCKET_TABLES.iter().chain(&["status"]).map(|name| format!("/proc/1/{name}"));
    let command: Vec<_> = std::iter::once("cat".to_owned()).chain(files).collect();
    Some(api.exec(pod, container, &command).await.ok()?.stdout)
}
