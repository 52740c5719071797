//! Looks into containers from a shell on their node, which takes nothing from their images either.

use super::{procfs::Inside, status};
use crate::{cluster::Cluster, model::Object};

/// Prints the files of each process of the container with the id `$0`. A process ends with `\036`, a file with `\037`.
const SCRIPT: &str = r#"for groups in $(grep -ls "$0" /proc/[0-9]*/cgroup); do
  for name in "$@"; do cat "${groups%cgroup}$name" 2>/dev/null; printf '\037'; done; printf '\036'
done"#;

/// `None` if the provider has no shell on the pod's node.
pub async fn inside(cluster: &Cluster, pod: &Object) -> Option<Inside> {
    let mut inside = Inside::default();
    for container in status::running(pod).map(|status| status.get("name").text()) {
        let command = [&["sh", "-c", SCRIPT, status::container_id(pod, container)?], &Inside::FILES[..]].concat();
        for process in cluster.run_on_node(pod.at("/spec/nodeName").text(), &command).await?.split_terminator('\x1e') {
            let mut files = process.split('\x1f');
            inside.add(container, Inside::FILES.map(|_| files.next().unwrap_or_default().to_owned()));
        }
    }
    inside.sockets.is_some().then_some(inside)
}
