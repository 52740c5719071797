//! Documents to Kubernetes objects.

use std::sync::Arc;

use serde_json::Value;

use super::{Document, InputError, Numbers, documents, yaml::foreign_text};
use crate::model::{Lines, Object, Origin, SourceFile, diff};

/// What the server fills in. `kubectl get -o yaml` prints it, and no install can send it.
const SERVER_FIELDS: [&str; 8] = [
    "/status",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/uid",
    "/metadata/creationTimestamp",
    "/metadata/generation",
    "/metadata/selfLink",
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

/// The objects of a file, with lists flattened. Every document must be an object.
pub fn parse(file: &SourceFile) -> Result<Vec<Object>, InputError> {
    from_documents(file, documents(file, Numbers::AsKubernetes)?)
}

pub(super) fn from_documents(file: &SourceFile, documents: Vec<Document>) -> Result<Vec<Object>, InputError> {
    let mut objects = Vec::new();
    for document in documents {
        if let Some((key, line)) = document.repeated.first() {
            let help = "kubectl silently keeps the later value, so remove one; between two objects, add a `---` line";
            return Err(InputError::new(&file.name, format!("duplicate key `{key}`")).line(*line).help(help));
        }
        collect(file, document.value, document.lines, &mut objects)?;
    }
    Ok(objects)
}

fn collect(file: &SourceFile, mut value: Value, mut lines: Lines, objects: &mut Vec<Object>) -> Result<(), InputError> {
    let is_list = value["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && value.get("items").is_some();
    if is_list || value.is_array() {
        let mut inherited = Vec::new();
        if is_list {
            // The items of a typed list, as the server sends it, name no kind themselves.
            let kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).filter(|k| !k.is_empty());
            inherited.extend(
                kind.into_iter().flat_map(|k| [("kind", k.into()), ("apiVersion", value["apiVersion"].clone())]),
            );
            value = value["items"].take();
            lines = lines.children.into_iter().find(|(key, _)| **key == *"items").unwrap_or_default().1;
        }
        let items = if let Value::Array(items) = value { items } else { Vec::new() };
        return items.into_iter().zip(lines.children).try_for_each(|(mut item, (_, lines))| {
            if let Value::Object(map) = &mut item {
                inherited.iter().for_each(|(key, value)| _ = map.entry(*key).or_insert(value.clone()));
            }
            collect(file, item, lines, objects)
        });
    }
    validate(file, &value, &lines)?;
    strip_server_fields(&mut value);
    objects.push(Object::with_origin(value, Some(Arc::new(Origin { files: vec![file.clone()], lines }))));
    Ok(())
}

fn validate(file: &SourceFile, value: &Value, lines: &Lines) -> Result<(), InputError> {
    let error = |pointer: &str, cause: String| InputError::new(&file.name, cause).line(lines.nearest(pointer).line);
    if !value.is_object() {
        return Err(foreign_text(file).unwrap_or_else(|| error("", "this document is not a Kubernetes object".into())));
    }
    let named = if value["metadata"]["generateName"].is_string() && value["metadata"]["name"].is_null() {
        "/metadata/generateName"
    } else {
        "/metadata/name"
    };
    for pointer in ["/apiVersion", "/kind", named, "/metadata/namespace"] {
        let field = pointer[1..].replace('/', ".");
        match value.pointer(pointer).unwrap_or(&Value::Null) {
            Value::String(text) if text.contains("{{") => {
                let help = "give the chart's folder, or the output of `helm template`";
                return Err(error(pointer, "this is a Helm template that was not rendered".into()).help(help));
            }
            Value::Null | Value::String(_) if pointer == "/metadata/namespace" => {}
            Value::String(text) if !text.is_empty() => {}
            Value::Null | Value::String(_) => {
                let missing = error(pointer, format!("this document is not a Kubernetes object: it has no `{field}`"));
                return Err(foreign_text(file).unwrap_or(missing));
            }
            _ => return Err(error(pointer, format!("`{field}` is not a string")).help("put it in quotes")),
        }
    }
    Ok(())
}

/// Leaves of an object what an install could have sent.
pub fn strip_server_fields(value: &mut Value) {
    let exported = value["metadata"]["uid"].is_string() || value["metadata"]["resourceVersion"].is_string();
    SERVER_FIELDS.iter().for_each(|pointer| diff::remove(value, pointer));
    if !exported {
        return;
    }
    // These belong to the cluster that the object was read from, and would fail on any other.
    diff::remove(value, "/metadata/ownerReferences");
    diff::remove(value, "/metadata/annotations/deployment.kubernetes.io~1revision");
    if value["kind"] == "Service" && value["spec"]["clusterIP"] != "None" {
        diff::remove(value, "/spec/clusterIP");
        diff::remove(value, "/spec/clusterIPs");
    }
    if value["kind"] == "Job" && value["spec"]["manualSelector"] != true {
        diff::remove(value, "/spec/selector");
        for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
            diff::remove(value, &format!("{labels}/controller-uid"));
            diff::remove(value, &format!("{labels}/batch.kubernetes.io~1controller-uid"));
        }
    }
}
