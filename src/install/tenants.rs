//! On a cluster that others use too, the evidence holds of their objects only what the stack rests on.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{Lineage, Object, ObjectId, Objects, diff::WITHHELD, rbac, selector};

/// All that says what a pod or its template runs, beyond its images and ports.
const PRIVATE: [&str; 6] = ["annotations", "args", "command", "env", "envFrom", "managedFields"];

/// `foreign` is what the run did not make.
pub fn narrowed(live: &Objects, stack: &Objects, foreign: &BTreeSet<ObjectId>) -> Objects {
    let lineage = Lineage::new(stack, live);
    let is_own = |object: &Object| !foreign.contains(object.id()) || lineage.shipped_ancestor(object).is_some();
    let own: Vec<_> = live.iter().filter(|object| is_own(object) && !object.is("Event")).collect();
    let uids: BTreeSet<_> = own.iter().map(|object| object.uid()).collect();
    let mut names = BTreeSet::new();
    own.iter().copied().chain(stack).for_each(|object| names_in(object.json(), "", &mut names));

    let accounts: BTreeSet<_> = stack.workloads().map(|workload| workload.account()).collect();
    let binds_stack = |binding: &&Object| {
        binding.at("/subjects").items().any(|subject| {
            let namespace = subject.get("namespace").str().unwrap_or(binding.namespace());
            accounts.contains(&ObjectId::core("ServiceAccount", namespace, subject.get("name").text()))
                || subject.get("name").text().starts_with("system:serviceaccounts")
        })
    };
    for binding in rbac::bindings(live).filter(binds_stack) {
        names.extend([binding.name(), binding.at("/roleRef/name").text()]);
    }
    let services: Vec<_> = live.of_kind("Service").filter(|service| names.contains(service.name())).collect();
    let is_backend = |pod: &Object| {
        services.iter().filter(|service| service.namespace() == pod.namespace()).any(|service| {
            let wanted = service.at("/spec/selector");
            wanted.exists() && selector::has_all(wanted.value, pod.labels().value)
        })
    };
    let is_needed = |object: &Object| match object.id().kind.as_str() {
        // Another tenant's objects of a kind that the stack defines would pass for the stack's.
        _ if stack.definition_of(object.id()).is_some() => false,
        "CustomResourceDefinition" => stack.iter().any(|used| object.at("/spec/group").text() == used.id().group),
        "Pod" => is_backend(object),
        "ServiceAccount" if object.name() == "default" => true,
        _ => names.contains(object.name()),
    };
    let kept = |object: &Object| match object.is("Event") {
        true => uids.contains(object.at("/involvedObject/uid").text()).then(|| object.clone()),
        false if is_own(object) => Some(object.clone()),
        false => is_needed(object).then(|| outline(object)),
    };
    live.iter().filter_map(kept).collect()
}

/// The values that may name another object, also as `namespace/name`.
fn names_in<'a>(json: &'a Value, key: &str, names: &mut BTreeSet<&'a str>) {
    match json {
        Value::String(text) if key.ends_with("ame") || key.ends_with("amespace") || key.contains("inject-ca") => {
            names.extend(text.split('/'));
        }
        Value::Array(items) => items.iter().for_each(|item| names_in(item, key, names)),
        Value::Object(map) if !map.contains_key("containerPort") && !map.contains_key("image") => {
            map.iter()
                .filter(|(key, _)| *key != "openAPIV3Schema")
                .for_each(|(key, value)| names_in(value, key, names));
        }
        Value::Object(map) => {
            map.iter().filter(|(key, _)| *key != "name").for_each(|(key, value)| names_in(value, key, names));
        }
        _ => {}
    }
}

/// As much as the checks need: of most kinds only that the object exists.
fn outline(object: &Object) -> Object {
    const WIRING: [&str; 10] = [
        "Certificate",
        "ClusterRole",
        "ClusterRoleBinding",
        "CustomResourceDefinition",
        "Namespace",
        "Role",
        "RoleBinding",
        "Secret",
        "Service",
        "ServiceAccount",
    ];
    fn strip(json: &mut Value) {
        match json {
            Value::Object(map) => {
                map.retain(|key, _| !PRIVATE.contains(&key.as_str()));
                map.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    if object.is("Pod") {
        return object.edited(strip);
    }
    let id = object.id();
    if WIRING.iter().any(|kind| object.is(kind)) {
        let is_read = |key: &String| key.starts_with("openshift.io/") || key.starts_with("cert-manager.io/");
        return object.edited(|json| {
            json["metadata"]["annotations"]
                .as_object_mut()
                .into_iter()
                .for_each(|marks| marks.retain(|key, _| is_read(key)));
        });
    }
    let metadata = json!({"name": id.name, "namespace": id.namespace, "uid": object.uid()});
    let mut json = json!({"apiVersion": object.api_version(), "kind": id.kind, "metadata": metadata});
    for section in ["data", "binaryData"].into_iter().filter(|_| object.is("ConfigMap")) {
        json[section] = object.at("").get(section).entries().map(|(key, _)| (key, WITHHELD)).collect();
    }
    Object::new(json)
}
