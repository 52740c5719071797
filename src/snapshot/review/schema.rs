//! What a CRD no longer serves or accepts.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::Object;

/// More fields than this are counted, not named.
const MOST_NAMED: usize = 12;

pub(super) fn lost(old: &Object, new: Option<&Object>) -> Vec<String> {
    if !old.is("CustomResourceDefinition") {
        return Vec::new();
    }
    let Some(new) = new else { return vec!["removed".into()] };
    let mut notes = Vec::new();
    let now = served(new);
    for (version, schema) in served(old) {
        let Some(later) = now.get(version) else {
            notes.push(format!("{version} is no longer served"));
            continue;
        };
        let mut narrowing = Narrowing::default();
        narrowing.walk("", schema, later);
        for (verb, fields) in [("loses", narrowing.removed), ("now requires", narrowing.required)] {
            match fields.split_at_checked(MOST_NAMED) {
                Some((named, more @ [_, ..])) => {
                    notes.push(format!("{version} {verb} {} and {} more", named.join(", "), more.len()));
                }
                _ if fields.is_empty() => {}
                _ => notes.push(format!("{version} {verb} {}", fields.join(", "))),
            }
        }
    }
    if let Some((before, after)) = stored(old).zip(stored(new)).filter(|(before, after)| before != after) {
        notes.push(format!("is stored as {after}, no longer as {before}"));
    }
    notes
}

/// The schema of each served version. The older API has one for all.
fn served(crd: &Object) -> BTreeMap<&str, &Value> {
    let versions = crd.at("/spec/versions").items().filter(|version| version.get("served").bool() != Some(false));
    let shared = crd.at("/spec/validation/openAPIV3Schema");
    versions.map(|v| (v.get("name").text(), v.at("/schema/openAPIV3Schema").or(shared.clone()).value)).collect()
}

fn stored(crd: &Object) -> Option<&str> {
    crd.storage_version()?.get("name").str()
}

#[derive(Default)]
struct Narrowing {
    /// The outermost only.
    removed: Vec<String>,
    required: Vec<String>,
}

impl Narrowing {
    fn walk(&mut self, path: &str, old: &Value, new: &Value) {
        if old == new || new.is_null() {
            return;
        }
        let inside = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        for (name, schema) in old["properties"].as_object().into_iter().flatten() {
            match new["properties"].get(name) {
                Some(later) => self.walk(&inside(name), schema, later),
                None if new["x-kubernetes-preserve-unknown-fields"] == true => {}
                None => self.removed.push(inside(name)),
            }
        }
        let was_required = |name: &&Value| old["required"].as_array().is_some_and(|names| names.contains(name));
        let required = new["required"].as_array().into_iter().flatten().filter(|name| !was_required(name));
        self.required.extend(required.filter_map(Value::as_str).map(inside));
        self.walk(&format!("{path}[]"), &old["items"], &new["items"]);
        self.walk(&inside("*"), &old["additionalProperties"], &new["additionalProperties"]);
    }
}
