//! The smallest value that a CRD's schema describes.

use serde_json::{Map, Value, json};

/// Bounds in a schema are the user's, and may be absurd.
const LONGEST: u64 = 64;

/// Has every required field. Patterns and CEL rules are not met: admission comes before they are checked.
pub fn smallest(schema: &Value) -> Value {
    if let Some(given) = [&schema["default"], &schema["enum"][0]].into_iter().find(|value| !value.is_null()) {
        return given.clone();
    }
    let at_least = |key: &str| schema[key].as_u64().unwrap_or(1).clamp(1, LONGEST) as usize;
    match schema["type"].as_str() {
        Some("string") => match schema["format"].as_str() {
            Some("date-time") => "2000-01-01T00:00:00Z".into(),
            Some("byte") => "YQ==".into(),
            _ => "a".repeat(at_least("minLength")).into(),
        },
        Some("integer" | "number") => {
            let bound = |key: &str| schema[key].as_f64().map(|bound| bound as i64);
            bound("minimum").unwrap_or(1).max(1).min(bound("maximum").unwrap_or(i64::MAX)).into()
        }
        Some("boolean") => false.into(),
        Some("array") => vec![smallest(&schema["items"]); at_least("minItems")].into(),
        _ if schema["x-kubernetes-int-or-string"] == true => json!(1),
        _ => {
            let required = [schema, &schema["oneOf"][0], &schema["anyOf"][0]].map(|part| part["required"].as_array());
            let names = required.into_iter().flatten().flatten().filter_map(Value::as_str);
            names.map(|name| (name.to_owned(), smallest(&schema["properties"][name]))).collect::<Map<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({"type": "string", "minLength": 3}), json!("aaa"))]
    #[case(json!({"type": "string", "enum": ["b", "c"]}), json!("b"))]
    #[case(json!({"type": "integer", "minimum": 5}), json!(5))]
    #[case(json!({"type": "integer", "maximum": 0}), json!(0))]
    #[case(json!({"x-kubernetes-int-or-string": true}), json!(1))]
    #[case(json!({"type": "array", "minItems": 2, "items": {"type": "boolean"}}), json!([false, false]))]
    #[case(json!({"required": ["a"], "properties": {"a": {"default": 7}, "b": {"type": "string"}}}), json!({"a": 7}))]
    #[case(json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}], "properties": {"a": {}}}), json!({"a": {}}))]
    #[case(json!(null), json!({}))]
    fn only_what_is_required_is_filled_in(#[case] schema: Value, #[case] expected: Value) {
        assert_eq!(smallest(&schema), expected);
    }
}
