//! Label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

/// Whether a `LabelSelector` matches a map of labels. An absent or empty selector matches everything, and a
/// malformed one nothing.
pub fn matches(selector: &Value, labels: &Value) -> bool {
    let selector = Option::<LabelSelector>::deserialize(selector).ok().map(Option::unwrap_or_default);
    let labels = labels.as_object().into_iter().flatten();
    let labels = labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect();
    selector.and_then(|selector| Selector::try_from(selector).ok()).is_some_and(|selector| selector.matches(&labels))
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
