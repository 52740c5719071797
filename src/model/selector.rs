//! Label selectors.

use serde_json::Value;

/// Whether a `LabelSelector` matches a map of labels. An absent or empty selector matches everything.
pub fn matches(selector: &Value, labels: &Value) -> bool {
    let mut expressions = selector["matchExpressions"].as_array().into_iter().flatten();
    has_all(&selector["matchLabels"], labels)
        && expressions.all(|expression| {
            let label = &labels[expression["key"].as_str().unwrap_or_default()];
            let listed = expression["values"].as_array().is_some_and(|values| values.contains(label));
            match expression["operator"].as_str() {
                Some("In") => listed,
                Some("NotIn") => !listed,
                Some("Exists") => !label.is_null(),
                Some("DoesNotExist") => label.is_null(),
                _ => false,
            }
        })
}

/// Whether the labels hold every pair of a plain selector, such as a Service's.
pub fn has_all(wanted: &Value, labels: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!(null), true)]
    #[case(json!({"matchLabels": {"app": "a"}}), true)]
    #[case(json!({"matchLabels": {"app": "b"}}), false)]
    #[case(json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["a", "b"]}]}), true)]
    #[case(json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["a"]}]}), true)]
    #[case(json!({"matchExpressions": [{"key": "tier", "operator": "Exists"}]}), false)]
    #[case(json!({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}), false)]
    fn selectors_match_as_in_kubernetes(#[case] selector: Value, #[case] expected: bool) {
        assert_eq!(matches(&selector, &json!({"app": "a"})), expected);
    }
}
