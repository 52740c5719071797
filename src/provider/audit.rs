//! The API server's audit log: what goes into it, and what is read out of it.

use std::{
    collections::{BTreeSet, HashMap},
    io::BufRead,
};

use serde::Deserialize;

use crate::evidence::cluster::AuditEntry;

/// Metadata only, so no Secret's value reaches the log. Kubernetes' own chatter and the harness's reads are left out.
pub const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, users: ['system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler']}
  - {level: None, userGroups: ['system:nodes']}
  - {level: None, userGroups: ['system:masters', 'kubeadm:cluster-admins'], verbs: [get, list, watch]}
  - {level: Metadata}
";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Event {
    user: User,
    impersonated_user: Option<User>,
    verb: String,
    object_ref: Option<Target>,
    response_status: Status,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user_agent: String,
    stage_timestamp: Option<jiff::Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Target {
    api_group: String,
    resource: String,
    subresource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: Option<String>,
    reason: String,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct AuditLog {
    /// The requests for resources that ended with an error other than "not found", each told once however often it
    /// was retried.
    pub refusals: Vec<AuditEntry>,
    /// The field managers under which something wrote with a user's kubeconfig, and not from a pod or the control plane.
    pub managers_of_users: BTreeSet<String>,
}

impl AuditLog {
    /// A line that the server is still writing is skipped.
    pub fn read(lines: impl BufRead) -> Self {
        let (mut log, mut places) = (Self::default(), HashMap::new());
        for event in lines.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str::<Event>(&line).ok()) {
            log.managers_of_users.extend(manager_of_user(&event));
            let last = event.stage_timestamp;
            let Some(entry) = refusal(event) else { continue };
            let place = *places.entry(entry).or_insert_with_key(|entry| {
                log.refusals.push(entry.clone());
                log.refusals.len() - 1
            });
            let entry = &mut log.refusals[place];
            (entry.count, entry.last) = (Some(entry.count.unwrap_or(0) + 1), last);
        }
        log
    }
}

/// The server takes the name from the request's query, or else from the first word of its user agent.
fn manager_of_user(event: &Event) -> Option<String> {
    let is_write = matches!(event.verb.as_str(), "create" | "update" | "patch");
    let user = &event.user.username;
    // The k3s kubeconfig's user has a system name, and older releases of k3s use it themselves.
    let is_k3s_admin = user == "system:admin" && !event.user_agent.starts_with("k3s");
    if !is_write || (user.starts_with("system:") && !is_k3s_admin) {
        return None;
    }
    let query = event.request_uri.split_once('?').map_or("", |(_, query)| query);
    let named = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "fieldManager");
    named.map(|(_, manager)| manager.into_owned()).or_else(|| event.user_agent.split('/').next().map(Into::into))
}

fn refusal(event: Event) -> Option<AuditEntry> {
    let Status { code, message, reason } = event.response_status;
    let target = event.object_ref.filter(|_| code >= 400 && code != 404)?;
    Some(AuditEntry {
        user: event.impersonated_user.unwrap_or(event.user).username,
        verb: event.verb,
        group: target.api_group,
        resource: target.resource,
        subresource: target.subresource,
        namespace: target.namespace,
        name: target.name,
        code,
        // Old servers log no message.
        message: message.unwrap_or(reason),
        ..AuditEntry::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_refusals_are_read_and_each_only_once() {
        let event = |code: u16| {
            format!(
                r#"{{"user":{{"username":"u"}},"verb":"get","objectRef":{{"resource":"pods"}},"responseStatus":{{"code":{code},"reason":"Forbidden"}}}}"#
            )
        };
        let log = [event(200), event(403), event(404), event(403), r#"{"user":{"userna"#.to_owned()].join("\n");
        let refusals = AuditLog::read(log.as_bytes()).refusals.into_iter();
        let found: Vec<_> = refusals.map(|e| (e.user, e.code, e.message, e.count)).collect();
        assert_eq!(found, [("u".to_owned(), 403, "Forbidden".to_owned(), Some(2))]);
    }

    #[test]
    fn a_users_writes_tell_the_managers_of_installers() {
        let event = |user: &str, verb: &str, query: &str, agent: &str| {
            let uri = format!("/api/v1/namespaces{query}");
            serde_json::json!({"user": {"username": user}, "verb": verb, "requestURI": uri, "userAgent": agent})
                .to_string()
        };
        let log = [
            event("admin", "patch", "?force=true&fieldManager=mesh-operator", "meshctl/1.0"),
            event("admin", "create", "", "deployer/v2 (linux)"),
            event("admin", "get", "", "reader/1"),
            event("system:serviceaccount:a:b", "update", "", "helm/3"),
        ];
        let managers = AuditLog::read(log.join("\n").as_bytes()).managers_of_users;
        assert_eq!(Vec::from_iter(managers), ["deployer", "mesh-operator"]);
    }
}
