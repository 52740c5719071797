//! The API server's audit log: what goes into it, and reading the refusals out of it.

use std::io::BufRead;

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

/// The requests for resources that ended with an error other than "not found", each told once however often it was
/// retried. A line that the server is still writing is skipped.
pub fn refusals(log: impl BufRead) -> Vec<AuditEntry> {
    let mut seen = std::collections::HashSet::new();
    let events = log.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str::<Event>(&line).ok());
    events.filter_map(refusal).filter(|entry| seen.insert(entry.clone())).collect()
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
        let found: Vec<_> = refusals(log.as_bytes()).into_iter().map(|e| (e.user, e.code, e.message)).collect();
        assert_eq!(found, [("u".to_owned(), 403, "Forbidden".to_owned())]);
    }
}
