//! Objects to send to a hook, made from its rules and selectors.

use serde_json::{Value, json};

use super::schema;
use crate::{
    evidence::{Resource, probe::Operation},
    model::{Field, Object, Objects, selector, webhook::Webhook},
};

/// The name of every made-up object.
pub const NAME: &str = "shakedown-probe";

/// The kind on which to call an admission webhook: one that it takes at creation, if there is any, and of those a
/// custom kind that has a real object.
pub fn resource_for<'r>(hook: &Webhook<'_>, served: &'r [Resource], live: &Objects) -> Option<&'r Resource> {
    let real = stored(hook, Operation::Create, served, live).filter(|(_, object)| !object.id().is_built_in());
    if let Some((resource, _)) = real {
        return Some(resource);
    }
    let mut rules: Vec<_> = hook.entry.get("rules").items().collect();
    rules.sort_by_key(|rule| !lists(rule, "operations", "CREATE"));
    // Webhooks are never asked about each other.
    let creatable = || {
        served
            .iter()
            .filter(|r| r.verbs.iter().any(|verb| verb == "create") && r.group != "admissionregistration.k8s.io")
    };
    rules.iter().find_map(|rule| {
        let of_rule = creatable().filter(|resource| {
            let mut parents = rule.get("resources").strings().filter_map(|name| name.split('/').next());
            lists(rule, "apiGroups", &resource.group)
                && lists(rule, "apiVersions", &resource.version)
                && parents.any(|name| name == "*" || name == resource.plural)
        });
        // Of the many kinds that a wildcard covers, some can be stored, and pods are the likeliest to be changed.
        of_rule.min_by_key(|resource| (resource.plural != "pods", !resource.verbs.iter().any(|verb| verb == "list")))
    })
}

/// An object on the cluster about which the API server would ask the hook for this operation.
pub fn stored<'r, 'l>(
    hook: &Webhook<'_>,
    operation: Operation,
    served: &'r [Resource],
    live: &'l Objects,
) -> Option<(&'r Resource, &'l Object)> {
    let is_named = |resource: &&Resource| {
        hook.entry.get("rules").items().any(|rule| {
            lists(&rule, "operations", &operation.to_string())
                && lists(&rule, "apiGroups", &resource.group)
                && lists(&rule, "apiVersions", &resource.version)
                && rule.get("resources").strings().any(|name| name == resource.plural)
        })
    };
    let is_selected = |object: &Object| {
        let namespace = live.find("Namespace", "", object.namespace());
        selector::matches(hook.entry.get("objectSelector").value, object.labels().value)
            && namespace
                .is_none_or(|it| selector::matches(hook.entry.get("namespaceSelector").value, it.labels().value))
    };
    // A webhook's answer is quoted in reports, and conditions are for the API server to evaluate.
    let has_conditions = hook.entry.get("matchConditions").items().next().is_some();
    let mut resources = served.iter().filter(is_named).filter(|resource| resource.kind != "Secret" && !has_conditions);
    resources.find_map(|resource| {
        let mut alike =
            live.iter().filter(|o| o.id().kind == resource.kind && o.api_version() == resource.api_version());
        Some((resource, alike.find(|object| !object.is_deleted() && is_selected(object))?))
    })
}

fn lists(rule: &Field<'_>, key: &str, wanted: &str) -> bool {
    rule.get(key).strings().any(|entry| entry == "*" || entry == wanted)
}

/// Never empty. Real objects that the hook's selectors take come first, since a webhook may ignore a made-up one.
pub fn samples(hook: &Webhook<'_>, resource: &Resource, live: &Objects) -> Vec<Object> {
    let (object_selector, namespace_selector) = (hook.entry.get("objectSelector"), hook.entry.get("namespaceSelector"));
    let is_selected = |namespace: &&Object| {
        !namespace.is_deleted()
            && !namespace.name().starts_with("kube-")
            && selector::matches(namespace_selector.value, namespace.labels().value)
    };
    let namespaces: Vec<_> = live.of_kind("Namespace").filter(is_selected).map(Object::name).collect();
    let mut samples = real(resource, live);
    samples.retain(|sample| {
        (!resource.namespaced || namespaces.contains(&sample.namespace()))
            && selector::matches(object_selector.value, sample.labels().value)
    });
    samples.truncate(3);
    let namespace = namespaces.iter().copied().min_by_key(|name| *name != "default").unwrap_or("default");
    let metadata = json!({"labels": labels_matching(&object_selector)});
    samples.push(sample(resource, namespace, NAME, &json!({"metadata": metadata}), made_up(resource, live)));
    samples
}

fn real(resource: &Resource, live: &Objects) -> Vec<Object> {
    let copy = |of: &Object, body: &Value| sample(resource, of.namespace(), of.name(), body, body.clone());
    match (resource.group.as_str(), resource.kind.as_str()) {
        ("", "Pod") => live.workloads().map(|workload| copy(workload.object, workload.template.value)).collect(),
        // A webhook's answer is quoted in reports.
        ("", "Secret") => Vec::new(),
        (_, kind) => {
            let alike = live.iter().filter(|o| o.id().kind == kind && o.api_version() == resource.api_version());
            alike.map(|object| copy(object, object.json())).collect()
        }
    }
}

fn made_up(resource: &Resource, live: &Objects) -> Value {
    if resource.group.is_empty() && resource.kind == "Pod" {
        return json!({"spec": {"containers": [{"name": "probe", "image": "shakedown.invalid/probe:1"}]}});
    }
    let Some(definition) = live.definition_of(&resource.id("", "")) else { return json!({}) };
    let version =
        definition.at("/spec/versions").items().find(|version| version.get("name").text() == resource.version);
    let schema = version.map_or(&Value::Null, |version| version.at("/schema/openAPIV3Schema").value);
    let mut body = schema::smallest(schema);
    // Webhooks tend to take a spec for granted even where the schema does not.
    if let (Some(fields), Some(spec)) = (body.as_object_mut(), schema["properties"].get("spec")) {
        fields.insert("spec".into(), schema::smallest(spec));
    }
    body
}

/// `body` as a new object, with the labels and annotations of `marked`.
fn sample(resource: &Resource, namespace: &str, name: &str, marked: &Value, body: Value) -> Object {
    let mut fields = if let Value::Object(fields) = body { fields } else { serde_json::Map::new() };
    let mut metadata = json!({"name": name});
    for key in ["labels", "annotations"].into_iter().filter(|key| marked["metadata"][key].is_object()) {
        metadata[key] = marked["metadata"][key].clone();
    }
    if resource.namespaced {
        metadata["namespace"] = namespace.into();
    }
    fields.remove("status");
    fields.insert("apiVersion".into(), resource.api_version().into());
    fields.insert("kind".into(), resource.kind.as_str().into());
    fields.insert("metadata".into(), metadata);
    Object::new(fields.into())
}

fn labels_matching(selector: &Field<'_>) -> Value {
    let mut labels = json!({});
    for expression in selector.get("matchExpressions").items() {
        let value = match expression.get("operator").text() {
            "In" => expression.at("/values/0").text(),
            "Exists" => NAME,
            _ => continue,
        };
        labels[expression.get("key").text()] = value.into();
    }
    for (key, value) in selector.get("matchLabels").entries() {
        labels[key] = value.value.clone();
    }
    labels
}
