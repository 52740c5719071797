//! Reads the logs of the stack's containers.

use futures::{StreamExt, stream};
use kube::api::LogParams;

use super::complaints::{self, Line};
use crate::{
    client::Api,
    cluster::Cluster,
    evidence::runtime::{ContainerLog, Ending, Runtime},
    model::{Field, Lineage, Object, Objects},
};

const MOST_LINES: i64 = 10_000;
const MOST_BYTES: i64 = 16 << 20;
const TAIL: usize = 200;
const LAST_WORDS: usize = 6;
const LAST_ERRORS: usize = 3;

/// Brings `runtime` up to date. It keeps the logs of pods that have gone since the last call.
pub async fn listen(cluster: &Cluster, stack: &Objects, live: &Objects, runtime: &mut Runtime) {
    let (api, lineage) = (cluster.access().api(), Lineage::new(stack, live));
    let pods = live.of_kind("Pod").filter(|pod| lineage.is_of_stack(pod));
    let containers = pods.flat_map(|pod| pod.at("/status/containerStatuses").items());
    let reads = containers.map(|status| read(&api, lineage.workload(status.object), status));
    for log in stream::iter(reads).buffered(8).collect::<Vec<_>>().await {
        match runtime.logs.iter_mut().find(|old| old.pod_uid == log.pod_uid && old.container == log.container) {
            Some(old) if log.tail.is_empty() && log.restarts == old.restarts => {}
            Some(old) => *old = log,
            None => runtime.logs.push(log),
        }
    }
    runtime.disturbances = cluster.disturbances();
}

async fn read(api: &Api, workload: &Object, status: Field<'_>) -> ContainerLog {
    let (pod, container) = (status.object, status.get("name").text());
    let log = async |previous| {
        let (tail_lines, limit_bytes) = (Some(MOST_LINES), Some(MOST_BYTES));
        let params = LogParams { previous, timestamps: true, tail_lines, limit_bytes, ..LogParams::default() };
        api.log(pod, container, params).await
    };
    let ended = status.at("/lastState/terminated");
    let is_running_again = ended.exists() && status.at("/state/running").exists();
    let (earlier, current) = (if is_running_again { log(true).await } else { String::new() }, log(false).await);
    let (earlier, current) = (Line::all(&earlier), Line::all(&current));
    let ending = ended.exists().then(|| Ending {
        at: ended.get("finishedAt").parse().unwrap_or_default(),
        reason: ended.get("reason").text().into(),
        exit_code: ended.get("exitCode").int().unwrap_or_default(),
        words: last_words(if is_running_again { &earlier } else { &current }),
    });
    let tail = &current[current.len().saturating_sub(TAIL)..];
    ContainerLog {
        pod: pod.id().clone(),
        pod_uid: pod.uid().into(),
        workload: workload.id().clone(),
        container: container.into(),
        restarts: status.get("restartCount").int().unwrap_or_default(),
        ending,
        complaints: complaints::of(&current),
        tail: tail.iter().map(|line| line.at).zip(complaints::quoted(tail)).collect(),
    }
}

fn last_words(lines: &[Line<'_>]) -> Vec<String> {
    let mut errors = complaints::of(&lines[lines.len().saturating_sub(TAIL)..]);
    let most = if errors.last().is_some_and(|last| last.is_panic) { 1 } else { LAST_ERRORS };
    match errors.split_off(errors.len().saturating_sub(most)) {
        last if last.is_empty() => complaints::quoted(&lines[lines.len().saturating_sub(LAST_WORDS)..]),
        last => last.into_iter().flat_map(|error| error.lines).collect(),
    }
}
