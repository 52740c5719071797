//! Documents to Kubernetes objects.

use std::sync::Arc;

use serde_json::Value;

use super::{Document, InputError, hints::foreign_text, kubectl};
use crate::model::{Lines, Object, Origin, SourceFile, diff};

/// No other server takes an object that has one of these.
const SIGNS_OF_EXPORT: [&str; 3] = ["/metadata/uid", "/metadata/resourceVersion", "/metadata/managedFields/0"];
/// kubectl replaces it, and it may hold a Secret's values.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// What a server fills in.
const SERVER_FIELDS: [&str; 10] = [
    "/status",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/uid",
    "/metadata/creationTimestamp",
    "/metadata/generation",
    "/metadata/selfLink",
    "/metadata/ownerReferences",
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    LAST_APPLIED,
];

/// The objects of a file, with lists flattened. Every document must be an object.
pub fn parse(file: &SourceFile) -> Result<Vec<Object>, InputError> {
    from_documents(file, kubectl::documents(file)?)
}

pub(super) fn from_documents(file: &SourceFile, documents: Vec<Document>) -> Result<Vec<Object>, InputError> {
    let mut objects = Vec::new();
    for document in documents {
        if let Some((key, line)) = document.repeated.first() {
            let help = "kubectl silently keeps the later value, so remove one; between two objects, add a `---` line";
            return Err(InputError::new(&file.name, format!("duplicate key `{key}`")).line(*line).help(help));
        }
        for (value, lines) in items_of(file, document.value, document.lines)? {
            objects.push(object(file, value, lines)?);
        }
    }
    Ok(objects)
}

/// A document itself, or the items of a list. To kubectl, whatever has `items` is one.
fn items_of(file: &SourceFile, mut value: Value, lines: Lines) -> Result<Vec<(Value, Lines)>, InputError> {
    let line = lines.nearest("/items").line;
    let error = |cause: &str| InputError::new(&file.name, cause).line(line);
    if value.is_array() {
        return Err(
            error("kubectl takes no bare list").help("put `---` between the objects, or wrap them in `kind: List`")
        );
    }
    let Some(items) = value.get_mut("items").map(Value::take) else { return Ok(vec![(value, lines)]) };
    let kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let kind = kind.ok_or_else(|| error("kubectl takes an object with `items` for a list, and does not send it"))?;
    let items = match items {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(error("`items` is not a list").help("begin each item with `- `")),
    };
    let lines = lines.children.into_iter().find(|(key, _)| **key == *"items").unwrap_or_default().1;
    let item = |(mut item, (_, lines)): (Value, (_, Lines))| {
        if item.get("items").is_some() {
            return Err(InputError::new(&file.name, "kubectl takes no list inside a list").line(lines.line));
        }
        // The items of a typed list, as the server sends it, name no kind themselves.
        if let Some(map) = item.as_object_mut().filter(|_| !kind.is_empty()) {
            map.entry("kind").or_insert(kind.into());
            map.entry("apiVersion").or_insert(value["apiVersion"].clone());
        }
        Ok((item, lines))
    };
    items.into_iter().zip(lines.children).map(item).collect()
}

fn object(file: &SourceFile, mut value: Value, lines: Lines) -> Result<Object, InputError> {
    validate(file, &value, &lines)?;
    let is_set = |pointer: &&str| value.pointer(pointer).is_some_and(|field| !field.is_null() && field != "");
    let exported_by = SIGNS_OF_EXPORT.into_iter().find(is_set).map(String::from);
    match exported_by {
        Some(_) => strip_server_fields(&mut value),
        None => diff::remove(&mut value, LAST_APPLIED),
    }
    Ok(Object::with_origin(value, Some(Arc::new(Origin { exported_by, ..Origin::new(file, lines) }))))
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

/// Leaves of a cluster's object what an install could have sent.
pub fn strip_server_fields(value: &mut Value) {
    SERVER_FIELDS.iter().for_each(|pointer| diff::remove(value, pointer));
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
