//! Webhooks, ports, identities and images, each reduced to named settings that can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Topic;
use crate::model::{Field, Object, Workload, webhook::Webhook, wiring};

type Settings = BTreeMap<(Topic, String), String>;

pub(super) fn changed(old: Option<&Object>, new: Option<&Object>) -> Vec<(Topic, String)> {
    let [before, after] = [old, new].map(|object| object.map(settings).unwrap_or_default());
    let note = |key: &(Topic, String)| {
        let (topic, name) = key;
        let text = match (before.get(key), after.get(key)) {
            (Some(before), Some(after)) if before != after => format!("{name}: {before} -> {after}"),
            (None, Some(after)) => format!("new {name}: {after}"),
            // Of an object that is gone, only what others were calling is worth a line.
            (Some(before), None) if new.is_some() || matches!(topic, Topic::Ports | Topic::Webhooks) => {
                format!("removed {name}: {before}")
            }
            _ => return None,
        };
        Some((*topic, text))
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(note).collect()
}

fn settings(object: &Object) -> Settings {
    let mut settings = Settings::new();
    for hook in Webhook::of(object) {
        settings.insert((Topic::Webhooks, format!("hook {}", hook.name)), reach(&hook));
    }
    if object.is("Service") {
        service(object, &mut settings);
    }
    if let Some(workload) = Workload::of(object) {
        pods(&workload, &mut settings);
    }
    if !object.is("CustomResourceDefinition") {
        images(&object.at(""), &mut settings);
    }
    settings
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What a hook intercepts, what happens when it is down, and where it is.
fn reach(hook: &Webhook<'_>) -> String {
    let list = |rule: &Field<'_>, key| rule.get(key).strings().collect::<Vec<_>>().join(",");
    let rules = hook.entry.get("rules").items();
    let mut parts: Vec<_> =
        rules.map(|rule| format!("{} {}", list(&rule, "operations"), list(&rule, "resources"))).collect();
    for key in ["failurePolicy", "namespaceSelector", "objectSelector", "matchConditions"] {
        let value = hook.entry.get(key).value;
        if !value.is_null() && !value.as_object().is_some_and(|selector| selector.is_empty()) {
            parts.push(format!("{key} {}", plain(value)));
        }
    }
    let service = hook.service().map(|(service, port)| format!("{service}:{port}"));
    parts.extend(service.or(hook.client.get("url").str().map(str::to_owned)).map(|place| format!("at {place}")));
    parts.join("; ")
}

fn service(service: &Object, settings: &mut Settings) {
    if let Some(kind) = service.at("/spec/type").str().filter(|&kind| kind != "ClusterIP") {
        settings.insert((Topic::Ports, "type".into()), kind.into());
    }
    for port in service.at("/spec/ports").items() {
        let name = format!("port {}", port.get("name").text()).trim_end().to_owned();
        if let Some(fixed) = port.get("nodePort").int() {
            settings.insert((Topic::Ports, format!("nodePort of {name}")), fixed.to_string());
        }
        let target = plain(wiring::target(&port).value);
        let route = format!("{}/{} to {target}", port.get("port").value, wiring::protocol(&port));
        settings.insert((Topic::Ports, name), route);
    }
}

fn pods(workload: &Workload<'_>, settings: &mut Settings) {
    const OF_POD: [&str; 5] = ["serviceAccountName", "securityContext/fsGroup", "hostNetwork", "hostPID", "hostIPC"];
    const OF_CONTAINER: [&str; 6] =
        ["runAsUser", "runAsGroup", "runAsNonRoot", "privileged", "allowPrivilegeEscalation", "capabilities"];
    let mut set = |topic, name: String, text: Option<String>| settings.extend(text.map(|text| ((topic, name), text)));
    let shown = |field: Field<'_>| field.exists().then(|| plain(field.value));
    for path in OF_POD {
        set(Topic::Identity, path.replace('/', "."), shown(workload.spec().at(&format!("/{path}"))));
    }
    for container in workload.all_containers() {
        let name = container.get("name").text();
        for key in OF_CONTAINER {
            set(Topic::Identity, format!("{key} of {name}"), shown(workload.security(&container, key)));
        }
        let ports = container.get("ports").items().map(|port| match port.get("hostPort").int() {
            Some(host) => format!("{} (hostPort {host})", port.get("containerPort").value),
            None => port.get("containerPort").value.to_string(),
        });
        let ports = ports.collect::<Vec<_>>().join(", ");
        set(Topic::Ports, format!("ports of {name}"), Some(ports).filter(|ports| !ports.is_empty()));
    }
}

/// Custom resources name images too, and by custom they do it as containers do.
fn images(field: &Field<'_>, settings: &mut Settings) {
    if let Some(image) = field.get("image").str() {
        let owner = field.get("name").str().unwrap_or(&field.pointer);
        settings.insert((Topic::Images, format!("image of {owner}")), image.into());
    }
    let inner = field.entries().map(|(_, inner)| inner).chain(field.items());
    inner.filter(|inner| inner.value.is_object() || inner.value.is_array()).for_each(|inner| images(&inner, settings));
}
