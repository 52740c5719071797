//! What a pod's status, events and logs tell of its containers.

use jiff::Timestamp;
use kube::api::LogParams;

use crate::{
    client::Api,
    evidence::probe::ContainerTrouble,
    model::{Field, Object, Objects},
    redact::clip,
};

/// Enough to get past a stack trace to the error above it.
const LOG_LINES: i64 = 120;
const LONGEST_LINE: usize = 600;

fn all(pod: &Object) -> impl Iterator<Item = Field<'_>> {
    pod.at("/status/initContainerStatuses").items().chain(pod.at("/status/containerStatuses").items())
}

pub fn running(pod: &Object) -> impl Iterator<Item = Field<'_>> {
    all(pod).filter(|status| status.at("/state/running").exists())
}

/// The runtime's id of a running container, which its control groups are named after.
pub fn container_id<'a>(pod: &'a Object, container: &str) -> Option<&'a str> {
    let status = running(pod).find(|status| status.get("name").text() == container)?;
    Some(status.get("containerID").text().split_once("://")?.1).filter(|id| !id.is_empty())
}

/// When the last of its running containers started.
pub fn started(pod: &Object) -> Option<Timestamp> {
    running(pod).filter_map(|status| status.at("/state/running/startedAt").parse()).max()
}

pub async fn troubles(api: &Api, pod: &Object, live: &Objects) -> Vec<ContainerTrouble> {
    let mut troubles = Vec::new();
    for status in all(pod) {
        let Some(mut trouble) = trouble(&status) else { continue };
        if trouble.message.is_empty() {
            trouble.message = latest_warning(pod, &trouble.container, live).unwrap_or_default().into();
        }
        // The kubelet may have moved on to another run since the status was read, so the other log is tried too.
        let previous = status.at("/lastState/terminated").exists() && status.at("/state/running").exists();
        for previous in [previous, !previous] {
            if trouble.log.is_empty() {
                trouble.log = log(api, pod, &trouble.container, previous).await;
            }
        }
        troubles.push(trouble);
    }
    troubles
}

fn trouble(status: &Field<'_>) -> Option<ContainerTrouble> {
    let ends = [status.at("/state/terminated"), status.at("/lastState/terminated")];
    let finished_well =
        ends[0].get("exitCode").int() == Some(0) && status.object.at("/spec/restartPolicy").text() != "Always";
    let healed = status.get("ready").bool() == Some(true) || finished_well;
    let failure = ends.iter().find(|end| end.get("exitCode").int().is_some_and(|code| code != 0 || !healed));
    let waiting = status.at("/state/waiting");
    let has_init =
        status.object.at("/status/initContainerStatuses").items().any(|init| init.get("ready").bool() != Some(true));
    let waits_for_init = has_init && status.pointer.starts_with("/status/containerStatuses") && waiting.exists();
    if failure.is_none() && (healed || waits_for_init) {
        return None;
    }
    let state = failure.unwrap_or(&waiting);
    Some(ContainerTrouble {
        container: status.get("name").text().into(),
        healed,
        reason: state.get("reason").str().unwrap_or("NotReady").into(),
        message: state.get("message").text().into(),
        exit_code: state.get("exitCode").int(),
        log: Vec::new(),
    })
}

/// Of the container or of its whole pod. That the kubelet backs off is no news.
fn latest_warning<'a>(pod: &Object, container: &str, live: &'a Objects) -> Option<&'a str> {
    let warnings = live.of_kind("Event").filter(|event| {
        let part = event.at("/involvedObject/fieldPath").text();
        event.at("/involvedObject/uid").text() == pod.uid()
            && (part.is_empty() || part.ends_with(&format!("{{{container}}}")))
            && event.at("/type").text() == "Warning"
            && event.at("/reason").text() != "BackOff"
    });
    warnings.max_by_key(|event| event.at("/lastTimestamp").text()).map(|event| event.at("/message").text())
}

async fn log(api: &Api, pod: &Object, container: &str, previous: bool) -> Vec<String> {
    let params =
        LogParams { previous, tail_lines: Some(LOG_LINES), limit_bytes: Some(1 << 20), ..LogParams::default() };
    let text = api.log(pod, container, params).await;
    text.lines().filter(|line| !line.trim().is_empty()).map(|line| clip(line, LONGEST_LINE)).collect()
}
