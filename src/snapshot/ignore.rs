//! The suite's `ignore` rules.

use globset::GlobMatcher;
use serde_json::Value;

use crate::{
    model::{Object, Objects},
    suite::policy::Ignore,
};

/// The objects, less the objects and fields that the rules name.
pub fn ignoring(objects: &Objects, rules: &[Ignore]) -> Objects {
    objects.iter().filter_map(|object| kept(object, rules)).collect()
}

/// What is left of one object.
pub(super) fn kept(object: &Object, rules: &[Ignore]) -> Option<Object> {
    let mut kept = object.clone();
    for rule in rules.iter().filter(|rule| rule.object.matches(object.id())) {
        if rule.fields.is_empty() {
            return None;
        }
        kept = kept.edited(|json| {
            rule.fields.iter().for_each(|field| _ = blank(json, field.steps()));
            // Whatever the globs match, the object stays the one that it is.
            for key in ["apiVersion", "kind"] {
                json[key] = object.json()[key].clone();
            }
            for key in ["name", "namespace"].into_iter().filter(|key| object.at("/metadata").get(key).exists()) {
                json["metadata"][key] = object.json()["metadata"][key].clone();
            }
        });
    }
    Some(kept)
}

/// Removes what the steps lead to, and says whether that emptied a map, which must then equal its absence.
fn blank(json: &mut Value, steps: &[GlobMatcher]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return true };
    match json {
        Value::Object(map) if !map.is_empty() => {
            map.retain(|key, value| !(step.is_match(key) && blank(value, rest)));
            map.is_empty()
        }
        Value::Array(items) => {
            // An item keeps its place, or the rule would hit its successor in a snapshot that is read back.
            for (_, item) in items.iter_mut().enumerate().filter(|(index, _)| step.is_match(index.to_string())) {
                if blank(item, rest) {
                    *item = "<ignored>".into();
                }
            }
            false
        }
        _ => false,
    }
}
