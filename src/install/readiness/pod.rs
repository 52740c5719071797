//! Why a pod is not ready.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{ContainerStatus, Event, PodStatus};
use regex::Regex;

use super::state::{Index, NotReady, message, status_of};
use crate::{
    evidence::install::NotReadyReason,
    model::{Object, ObjectId},
};

pub fn is_up(pod: &Object) -> bool {
    pod.has_condition("Ready") || status_of::<PodStatus>(pod).phase.as_deref() == Some("Succeeded")
}

/// Whether these are the words of a kubelet or of containerd that cannot give any pod an AppArmor profile.
pub fn lacks_app_armor(cause: &str) -> bool {
    ["AppArmor is not enabled on the host", "apparmor is not supported"].iter().any(|words| cause.contains(words))
}

/// `None` if it is only starting.
pub fn trouble(index: &Index<'_>, pod: &Object) -> Option<NotReady> {
    let status: PodStatus = status_of(pod);
    if let Some(cause) = status.message.clone().filter(|message| lacks_app_armor(message)) {
        return Some(NotReady::Failed { kind: NotReadyReason::PodsFailing, cause });
    }
    let containers = || status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let is_restarted = status.phase.as_deref() != Some("Failed");
    if let Some(trouble) = containers().find_map(|container| of_container(index, pod, container, is_restarted)) {
        return Some(trouble);
    }
    let has_started = containers().any(|c| c.state.as_ref().is_none_or(|state| state.waiting.is_none()));
    let unscheduled = status.conditions.iter().flatten().find(|c| c.type_ == "PodScheduled" && c.status != "True");
    let unscheduled = unscheduled.map(|condition| words(&condition.message, &condition.reason));
    unscheduled.or_else(|| stall(index, pod).filter(|_| !has_started)).map(|cause| troubled(cause, None))
}

fn of_container(index: &Index<'_>, pod: &Object, container: &ContainerStatus, is_restarted: bool) -> Option<NotReady> {
    // However its last run ended, one that runs may come up.
    let state = container.state.clone().filter(|state| !container.ready && state.running.is_none())?;
    let waiting = state.waiting.unwrap_or_default();
    let said = words(&waiting.message, &waiting.reason);
    match waiting.reason.as_deref().unwrap_or_default() {
        "ErrImagePull" | "ImagePullBackOff" => {
            let events = index.events(pod, &["Failed"]);
            let cause = events.iter().map(message).rfind(|message| message.starts_with("Failed to pull"));
            Some(troubled(cause.map_or(said, Into::into), None))
        }
        "ErrImageNeverPull" | "InvalidImageName" => {
            Some(NotReady::Failed { kind: NotReadyReason::PodsFailing, cause: said })
        }
        "CreateContainerConfigError" | "CreateContainerError" => Some(troubled(said, None)),
        reason => {
            let ended = state.terminated.or_else(|| container.last_state.clone()?.terminated);
            let ended = ended.filter(|ended| ended.exit_code != 0 || reason == "CrashLoopBackOff")?;
            let said = words(&ended.message, &ended.reason);
            let cause = format!("container {} exits with code {}: {said}", container.name, ended.exit_code);
            Some(troubled(cause, is_restarted.then_some(container.restart_count)))
        }
    }
}

/// Why a pod has no volumes or no sandbox. An event stays when its cause has gone, and the kubelet tries a mount
/// again only after a pause of up to two minutes.
fn stall(index: &Index<'_>, pod: &Object) -> Option<String> {
    static MISSING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(secret|configmap) "([^"]+)" not found"#).expect("a valid pattern"));
    let is_mended = |event: &Event| {
        MISSING.captures(message(event)).map(|found| found.extract().1).is_some_and(|[kind, name]| {
            let kind = if kind == "secret" { "Secret" } else { "ConfigMap" };
            index.live.contains(&ObjectId::core(kind, pod.namespace(), name))
        })
    };
    let events = index.events(pod, &["FailedMount", "FailedCreatePodSandBox", "Pulling", "Pulled"]);
    let mut failures = events.iter().rev().take_while(|event| event.type_.as_deref() == Some("Warning"));
    let lasting = failures.find(|event| !is_mended(event));
    lasting.filter(|_| !pod.has_condition("PodReadyToStartContainers")).map(|event| message(event).to_owned())
}

fn troubled(cause: String, attempts: Option<i32>) -> NotReady {
    NotReady::Troubled { kind: NotReadyReason::PodsFailing, cause, attempts }
}

fn words(message: &Option<String>, reason: &Option<String>) -> String {
    message.as_deref().or(reason.as_deref()).unwrap_or_default().trim().to_owned()
}
