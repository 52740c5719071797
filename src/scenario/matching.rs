//! Whether a value looks like a pattern: maps are subsets, and lists mean "contains".

use serde_json::Value;

use crate::model::{
    Field, Object,
    diff::{self, Change},
};

/// The fields of `pattern` that `actual` lacks or has otherwise. Empty exactly when it matches.
pub fn mismatches(pattern: &Value, actual: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    walk(String::new(), pattern, actual, &mut changes);
    changes
}

/// The same for an object, with a Secret's values redacted.
pub fn of_object(pattern: &Object, actual: &Object) -> Vec<Change> {
    diff::of_object(actual, mismatches(pattern.json(), actual.json()))
}

/// The generation that an object's status is about, if that is an earlier one than the object's.
pub fn stale_generation(pattern: &Object, actual: &Object) -> Option<i64> {
    let generation = actual.at("/metadata/generation").int()?;
    let asked = pattern.at("/status/conditions").items().filter_map(|asked| actual.condition(asked.get("type").text()));
    let observed =
        std::iter::once(actual.at("/status")).chain(asked).filter_map(|at| at.get("observedGeneration").int());
    observed.min().filter(|&observed| observed < generation)
}

fn walk(path: String, pattern: &Value, actual: &Value, changes: &mut Vec<Change>) {
    match (pattern, actual) {
        (Value::Object(wanted), Value::Object(_) | Value::Null) if !wanted.is_empty() || actual.is_object() => {
            wanted
                .iter()
                .for_each(|(key, value)| walk(format!("{path}/{}", Field::escape(key)), value, &actual[key], changes));
        }
        (Value::Array(wanted), Value::Array(items)) => {
            wanted.iter().for_each(|wanted| changes.extend(nearest_item(&path, wanted, items)));
        }
        // The API server drops empty lists.
        (Value::Array(wanted), Value::Null) if wanted.is_empty() => {}
        (Value::Number(a), Value::Number(b)) if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => {}
        _ if pattern == actual => {}
        _ => changes.push(change(path, pattern, actual)),
    }
}

/// How the item of a list that is nearest to `wanted` differs from it.
fn nearest_item(path: &str, wanted: &Value, items: &[Value]) -> Vec<Change> {
    // An item with another name is another thing, however alike its other fields are.
    let key = ["name", "type"].into_iter().find(|key| wanted[key].is_string());
    let differences = items.iter().enumerate().filter(|(_, item)| key.is_none_or(|key| item[key] == wanted[key])).map(
        |(index, item)| {
            let mut changes = Vec::new();
            walk(format!("{path}/{index}"), wanted, item, &mut changes);
            changes
        },
    );
    match differences.min_by_key(Vec::len) {
        Some(changes) if changes.is_empty() || wanted.is_object() => changes,
        _ if wanted.is_object() => vec![change(format!("{path}/{}", items.len()), wanted, &Value::Null)],
        _ => vec![change(path.into(), &vec![wanted.clone()].into(), &items.into())],
    }
}

fn change(path: String, pattern: &Value, actual: &Value) -> Change {
    let present = |value: &Value| Some(value.clone()).filter(|value| !value.is_null());
    Change { path, before: present(pattern), after: present(actual), named: None }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"a": {"b": 1.0}, "gone": null}), json!({"a": {"b": 1, "c": 2}}), "")]
    #[case(json!({"l": [3, 1]}), json!({"l": [1, 2, 3]}), "")]
    #[case(json!({"l": [4]}), json!({"l": [1, 2]}), "l: [4] -> [1,2]")]
    #[case(json!({"a": {"b": 1}}), json!({}), "a.b: 1 -> (absent)")]
    #[case(json!({"a": null}), json!({"a": 1}), "a: (absent) -> 1")]
    #[case(json!({"a": true}), json!({"a": "True"}), "a: true -> \"True\"")]
    #[case(
        json!({"l": [{"type": "Ready", "status": "True"}]}),
        json!({"l": [{"type": "Routed", "status": "True"}, {"type": "Ready", "status": "False"}]}),
        "l[1].status: \"True\" -> \"False\""
    )]
    #[case(json!({"l": [{"name": "a"}]}), json!({"l": [{"name": "b"}]}), "l[1]: {\"name\":\"a\"} -> (absent)")]
    fn only_the_fields_that_differ_are_shown(#[case] pattern: Value, #[case] actual: Value, #[case] expected: &str) {
        let shown: Vec<_> = mismatches(&pattern, &actual).iter().map(Change::to_string).collect();
        assert_eq!(shown.join("; "), expected);
    }

    #[rstest]
    #[case(json!({"observedGeneration": 1}), Some(1))]
    #[case(json!({"conditions": [{"type": "Ready", "observedGeneration": 1}]}), Some(1))]
    #[case(json!({"observedGeneration": 2, "conditions": [{"type": "Other", "observedGeneration": 1}]}), None)]
    #[case(json!({}), None)]
    fn a_status_about_an_earlier_generation_is_stale(#[case] status: Value, #[case] expected: Option<i64>) {
        let pattern = Object::new(json!({"status": {"conditions": [{"type": "Ready"}]}}));
        let actual = Object::new(json!({"metadata": {"generation": 2}, "status": status}));
        assert_eq!(stale_generation(&pattern, &actual), expected);
    }

    #[test]
    fn a_secrets_values_are_not_shown() {
        let secret = |pin| Object::new(json!({"apiVersion": "v1", "kind": "Secret", "data": {"pin": pin}}));
        assert_eq!(
            of_object(&secret("MQ=="), &secret("Mg=="))[0].to_string(),
            r#"data.pin: "<withheld>" -> "<withheld>""#
        );
    }
}
