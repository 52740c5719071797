//! Why a container fails, as far as its status and its log tell.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{Running, running};
use crate::{
    check::Facts,
    evidence::probe::ContainerTrouble,
    model::{Finding, Severity},
};

/// Each has a check of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The kernel would not let it listen.
    PrivilegedPort,
    /// The kubelet cannot tell that the image's user is not root.
    ImageUser,
    /// The UID that the cluster gave it may not use a file of the image.
    Unwritable {
        uid: i64,
    },
    /// The UID that the cluster gave it has no name.
    NoPasswdEntry {
        uid: i64,
    },
    /// It runs before this injected proxy, under another UID than the proxy's.
    Mesh {
        proxy: String,
        uid: i64,
    },
    Other,
}

pub struct Failing<'a> {
    pub running: Running<'a>,
    pub trouble: &'a ContainerTrouble,
    pub cause: Cause,
    /// The line of the log that tells most, or else the kubelet's words.
    pub words: &'a str,
}

fn pattern(alternatives: &str) -> Regex {
    Regex::new(&format!("(?i){alternatives}")).expect("the patterns are constants")
}

static DENIED: LazyLock<Regex> = LazyLock::new(|| pattern("permission ?denied|EACCES|AccessDeniedException"));
static BIND: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(bind|listen)|(Bind|Socket)Exception"));
static NAMELESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"getpwuid|unknown u(ser)?id|no user exists for uid|(find name for|look up effective) user id|uv_os_get_passwd",
    )
});
static OFFLINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "connection (refused|reset)|ECONNREFUSED|(could not|couldn't|can't|cannot|unable to|failed to) (connect|resolve)|\
         name resolution|network is unreachable|i/o timeout|timed out|max retries exceeded",
    )
});
static GRAVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"panic(:|ked)|\bfatal\b|^F\d{4} |\[emerg\]"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"error|exception|\bfail|cannot|can't|unable|denied|refused|forbidden|not found|^E\d{4} ")
});

/// For each workload with a container in trouble, the one that matters most: unhealed before healed, crashed before
/// waiting.
pub fn failing<'a>(facts: &'a Facts<'_>) -> Vec<Failing<'a>> {
    let rank = |trouble: &ContainerTrouble| (trouble.healed, trouble.exit_code.is_none());
    let mut worst: BTreeMap<_, (Running<'a>, &ContainerTrouble)> = BTreeMap::new();
    for running in running(facts) {
        // A Job may retry, and has then done its work.
        let is_done = facts.live.get(running.id()).is_some_and(|job| job.is("Job") && job.has_condition("Complete"));
        for trouble in running.view.troubles.iter().filter(|_| !is_done) {
            if worst.get(running.id()).is_none_or(|(_, known)| rank(trouble) < rank(known)) {
                worst.insert(running.id(), (running.clone(), trouble));
            }
        }
    }
    let diagnosed = worst.into_values().map(|(running, trouble)| {
        let (cause, words) = known_cause(&running, trouble).unwrap_or_else(|| (Cause::Other, telling_words(trouble)));
        Failing { running, trouble, cause, words }
    });
    diagnosed.collect()
}

fn known_cause<'a>(running: &Running<'_>, trouble: &'a ContainerTrouble) -> Option<(Cause, &'a str)> {
    if trouble.message.contains("has runAsNonRoot and image") {
        return Some((Cause::ImageUser, &trouble.message));
    }
    if trouble.healed {
        return None;
    }
    let lines = || trouble.log.iter().rev().map(String::as_str);
    if let Some(line) = lines().find(|line| DENIED.is_match(line) && BIND.is_match(line) && !line.contains("unix")) {
        return Some((Cause::PrivilegedPort, line));
    }
    trouble.exit_code?;
    let name = &trouble.container;
    let uid = running.security(name, "runAsUser").and_then(|uid| uid.int());
    let is_chosen =
        running.written(name).is_none_or(|written| running.workload.security(&written, "runAsUser").exists());
    if let Some(uid) = uid.filter(|_| !is_chosen) {
        if let Some(line) = lines().find(|line| NAMELESS.is_match(line)) {
            return Some((Cause::NoPasswdEntry { uid }, line));
        }
        if let Some(line) = lines().chain([trouble.message.as_str()]).find(|line| DENIED.is_match(line)) {
            return Some((Cause::Unwritable { uid }, line));
        }
    }
    let (proxy, proxy_uid) = proxy_after(running, name).filter(|(_, proxy_uid)| uid != Some(*proxy_uid))?;
    Some((Cause::Mesh { proxy, uid: proxy_uid }, lines().find(|line| OFFLINE.is_match(line))?))
}

/// An injected proxy with a UID of its own that starts only after this init container has finished.
fn proxy_after(running: &Running<'_>, init: &str) -> Option<(String, i64)> {
    running.pod.spec().get("initContainers").items().find(|container| container.get("name").text() == init)?;
    let mut later = running.pod.all_containers().skip_while(|container| container.get("name").text() != init).skip(1);
    later.find_map(|container| {
        let name = container.get("name").text();
        let is_injected = running.written(name).is_none() || running.workload.object.is("Pod");
        let is_proxy = ["proxy", "envoy", "sidecar"].iter().any(|word| name.contains(word));
        let uid = container.at("/securityContext/runAsUser").int().filter(|_| is_injected && is_proxy)?;
        Some((name.to_owned(), uid))
    })
}

fn telling_words(trouble: &ContainerTrouble) -> &str {
    // What is indented belongs to a stack trace.
    let lines = || trouble.log.iter().rev().filter(|line| !line.starts_with([' ', '\t']));
    let complaint = lines().find(|line| GRAVE.is_match(line)).or_else(|| lines().find(|line| ERROR.is_match(line)));
    let message = Some(&trouble.message).filter(|message| !message.is_empty());
    // A container that was killed did not get to say why.
    let was_killed = matches!(trouble.exit_code, None | Some(0 | 137 | 143));
    let words = match trouble.reason.as_str() {
        "OOMKilled" => None,
        _ if was_killed && message.is_some_and(|message| message.contains("probe failed")) => message,
        _ => complaint.or(if was_killed { message } else { trouble.log.last().or(message) }),
    };
    words.unwrap_or(&trouble.reason)
}

impl Failing<'_> {
    /// A finding at the container, with its words, that explains what follows from its failure.
    pub fn finding(&self, facts: &Facts<'_>, severity: Severity, what: &str) -> Finding {
        let container = &self.trouble.container;
        let finding = Finding::new(severity, format!("container {container} of {} {what}", self.running.id()));
        let finding = finding.at(&self.running.place(container)).key(container).observed(self.words);
        let finding = match facts.stack.contains(self.running.id()) {
            // It has a line of its own to mend.
            true => finding,
            false => {
                // Digits are mostly times and addresses.
                let words = self.words.replace(|c: char| c.is_ascii_digit(), "");
                finding.alike_in((container, self.running.image(container), what, words))
            }
        };
        if self.trouble.healed { finding } else { self.running.brings_down(facts, finding) }
    }
}
