//! The objects that a profile puts on a cluster.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::rules::GOVERNED;
use crate::{
    client::{Kind, own},
    model::{Object, Profile, scc},
};

pub const CONSTRAINTS: Kind = Kind::new(scc::GROUP, scc::KIND, scc::RESOURCE);
pub const MUTATE: &str = "/mutate";
pub const VALIDATE: &str = "/validate";
/// Mutating webhooks are called in the order of their configurations' names, and OpenShift's defaults come first.
const NAME: &str = "0-shakedown-profile";

/// Its webhooks, served at `url`, and for OpenShift what a stack grants or defines constraints with.
pub fn of(profile: Profile, url: &str, ca: &str) -> Vec<Object> {
    let configuration = |kind, path| {
        let webhook = |resource: &str, operations: &[&str]| {
            let mut webhook = json!({
                "name": format!("{resource}.profile.shakedown.invalid"),
                "clientConfig": {"url": format!("{url}{path}"), "caBundle": BASE64_STANDARD.encode(ca)},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": operations}],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": "Fail",
                "timeoutSeconds": 30,
            });
            if path == MUTATE {
                // Containers that other webhooks inject need the defaults too.
                webhook["reinvocationPolicy"] = "IfNeeded".into();
            }
            webhook
        };
        let mut pods = webhook("pods", &["CREATE"]);
        pods["namespaceSelector"] = json!({"matchLabels": {GOVERNED: Profile::Openshift.to_string()}});
        let webhooks = [webhook("namespaces", &["CREATE", "UPDATE"]), pods];
        own::object("admissionregistration.k8s.io/v1", kind, "", NAME, json!({"webhooks": webhooks}))
    };
    let mut objects = vec![
        configuration("MutatingWebhookConfiguration", MUTATE),
        configuration("ValidatingWebhookConfiguration", VALIDATE),
    ];
    if profile == Profile::Openshift {
        objects.push(own::definition(CONSTRAINTS, false, &["v1"]));
        objects.extend(scc::Constraint::built_in().into_iter().map(|scc::Constraint { name, .. }| {
            let rule = json!({"apiGroups": [scc::GROUP], "resources": [scc::RESOURCE], "resourceNames": [name], "verbs": ["use"]});
            let name = format!("{}{name}", scc::ROLE_PREFIX);
            own::object("rbac.authorization.k8s.io/v1", "ClusterRole", "", &name, json!({"rules": [rule]}))
        }));
    }
    objects
}
