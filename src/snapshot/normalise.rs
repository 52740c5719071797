//! Takes out of live objects what differs between two clusters that were given the same stack.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::volatile::Volatile;
use crate::{
    model::{
        Field, LEADER, Object, ObjectId, Objects,
        diff::{self, WITHHELD},
    },
    redact::Redactor,
};

const ALLOCATED: &str = "<allocated>";
/// In the place of a number of replicas that is an autoscaler's to choose.
pub(super) const SCALED: &str = "<scaled>";
const REPLICAS: &str = "/spec/replicas";

const BOOKKEEPING: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// The beginnings of labels and annotations that are status, or the harness's own, under another name.
const BOOKKEEPING_MARKS: [&str; 11] = [
    LEADER,
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/legacy-token-last-used",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/selected-node",
    "shakedown",
];

/// The resources as snapshots have them, ordered by id. `written` is the stack as its files have it: a value
/// that stands there is meant, however much it looks like one that a cluster hands out.
pub fn normalise(resources: &Objects, written: &Objects, redactor: &Redactor) -> Objects {
    redactor.learn_objects(resources.iter().chain(written));
    let volatile = Volatile::of(resources);
    let scaled: BTreeSet<_> = resources.iter().filter_map(scale_target).collect();
    let mut by_id: BTreeMap<ObjectId, Vec<Object>> = BTreeMap::new();
    for object in resources.iter().filter(|object| written.contains(object.id()) || !object.is_leader_lock()) {
        // What an installer command wrote is known from the cluster only, allocations included.
        let as_written = written.get(object.id()).filter(|written| written.origin().is_some());
        let as_written = as_written.map_or(&Value::Null, Object::json);
        let mut json = object.json().clone();
        drop_bookkeeping(&mut json);
        mask_by_kind(&mut json, object, as_written);
        if scaled.contains(&(object.id().kind.as_str(), object.namespace(), object.name()))
            && let Some(replicas) = json.pointer_mut(REPLICAS).filter(|_| as_written.pointer(REPLICAS).is_none())
        {
            *replicas = SCALED.into();
        }
        volatile.mask(&mut json, as_written);
        redactor.json(&mut json);
        let object = Object::new(json);
        by_id.entry(object.id().clone()).or_default().push(object);
    }
    let mut objects: Vec<_> = by_id.into_values().flat_map(numbered).collect();
    objects.sort_by(|a, b| a.id().cmp(b.id()));
    objects.into()
}

/// The kind, namespace and name of what an autoscaler scales. They all name it as a HorizontalPodAutoscaler does.
fn scale_target(autoscaler: &Object) -> Option<(&str, &str, &str)> {
    let target = autoscaler.at("/spec/scaleTargetRef");
    Some((target.get("kind").str().unwrap_or("Deployment"), autoscaler.namespace(), target.get("name").str()?))
}

fn drop_bookkeeping(json: &mut Value) {
    diff::remove(json, "/status");
    for template in ["/spec/template", "/spec/jobTemplate", "/spec/jobTemplate/spec/template"] {
        diff::remove(json, &format!("{template}/metadata/creationTimestamp"));
    }
    let Some(metadata) = json.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.retain(|key, value| {
        match (key.as_str(), value) {
            ("labels" | "annotations", Value::Object(marks)) => {
                marks.retain(|key, _| !BOOKKEEPING_MARKS.iter().any(|start| key.starts_with(start)));
                return !marks.is_empty();
            }
            // Controllers add theirs in the order in which they happen to wake.
            ("finalizers", Value::Array(finalizers)) => finalizers.sort_by_key(Value::to_string),
            ("ownerReferences", Value::Array(owners)) => owners.iter_mut().for_each(|o| diff::remove(o, "/uid")),
            _ => {}
        }
        !BOOKKEEPING.contains(&key.as_str())
    });
}

fn mask_by_kind(json: &mut Value, object: &Object, written: &Value) {
    let mut set = |field: Field<'_>, placeholder: &str| {
        if let Some(value) = json.pointer_mut(&field.pointer) {
            *value = placeholder.into();
        }
    };
    if object.is("Secret") {
        let values = object.at("/data").entries().chain(object.at("/stringData").entries());
        values.for_each(|(_, value)| set(value, WITHHELD));
    } else if object.is("Service") {
        allocations(object, written).into_iter().for_each(|field| set(field, ALLOCATED));
    } else if object.is("Namespace") {
        let is_drawn =
            |key: &str| key.starts_with("openshift.io/sa.scc.") && written["metadata"]["annotations"][key].is_null();
        object
            .at("/metadata/annotations")
            .entries()
            .filter(|(key, _)| is_drawn(key))
            .for_each(|(_, f)| set(f, ALLOCATED));
    } else if object.is("ServiceAccount") && written["secrets"].is_null() {
        diff::remove(json, "/secrets");
    }
}

/// The addresses and ports of a Service that the API server chose.
fn allocations<'a>(service: &'a Object, written: &Value) -> Vec<Field<'a>> {
    if service.uid().is_empty() {
        return Vec::new();
    }
    // A field that no manager owns was filled in by the server.
    let is_owned = |path: &[&str]| {
        let mut owned = service.at("/metadata/managedFields").items().map(|entry| entry.at("/fieldsV1/f:spec").value);
        owned.any(|spec| !path.iter().fold(spec, |fields, key| &fields[key]).is_null())
    };
    let is_chosen = |field: &Field<'_>, owner: &[&str]| match written.pointer("/spec") {
        Some(_) => written.pointer(&field.pointer) == Some(field.value),
        None => is_owned(owner),
    };
    let mut fields = Vec::new();
    let address = service.at("/spec/clusterIP");
    if address.text() != "None" && !is_chosen(&address, &["f:clusterIP"]) {
        fields.extend(service.at("/spec/clusterIPs").items().chain([address]));
    }
    fields.extend(Some(service.at("/spec/healthCheckNodePort")).filter(|f| !is_chosen(f, &["f:healthCheckNodePort"])));
    let fixed: Vec<_> = written["spec"]["ports"].as_array().into_iter().flatten().map(|p| &p["nodePort"]).collect();
    for port in service.at("/spec/ports").items() {
        let key = format!(r#"k:{{"port":{},"protocol":{}}}"#, port.get("port").value, port.get("protocol").value);
        let node_port = port.get("nodePort");
        if !fixed.contains(&node_port.value) && !is_chosen(&node_port, &["f:ports", &key, "f:nodePort"]) {
            fields.push(node_port);
        }
    }
    fields
}

/// Objects whose names differed only in their generated parts are told apart in the order of their content.
fn numbered(mut namesakes: Vec<Object>) -> Vec<Object> {
    if namesakes.len() > 1 {
        namesakes.sort_by_cached_key(|object| object.json().to_string());
        for (index, object) in namesakes.iter_mut().enumerate().skip(1) {
            *object =
                object.edited(|json| json["metadata"]["name"] = format!("{}<{}>", object.name(), index + 1).into());
        }
    }
    namesakes
}
