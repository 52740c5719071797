//! Searching all of an object's text.

use serde_json::Value;

use crate::model::{Field, Object};

/// The strings that pass a test.
pub fn find(object: &Object, passes: fn(&str) -> bool) -> Vec<Field<'_>> {
    fn holds_one(value: &Value, passes: fn(&str) -> bool) -> bool {
        match value {
            Value::String(text) => passes(text),
            Value::Array(items) => items.iter().any(|item| holds_one(item, passes)),
            Value::Object(map) => map.values().any(|value| holds_one(value, passes)),
            _ => false,
        }
    }
    let (mut open, mut found) = (vec![object.at("")], Vec::new());
    while let Some(field) = open.pop() {
        let children = field.items().chain(field.entries().map(|(_, child)| child));
        // The way to a field costs more than looking at values, so it is only gone where there is a find.
        open.extend(children.filter(|child| holds_one(child.value, passes)));
        found.extend(field.str().is_some().then_some(field));
    }
    found
}
