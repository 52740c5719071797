//! Whether an object with no owner reference was made for a custom resource.

use super::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// It is in the resource's namespace, and bears its name.
    Name,
    /// It bears the resource's UID, or both its namespace and its name.
    Identity,
}

/// How an object's name, labels or annotations point at a resource that is older than it.
pub fn sign(object: &Object, resource: &Object) -> Option<Sign> {
    let made = |object: &Object| object.at("/metadata/creationTimestamp").text().to_owned();
    // Data is meant to outlive its resource, and cert-manager keeps a Certificate's Secret on purpose.
    let is_kept = ["PersistentVolumeClaim", "PersistentVolume", "Namespace"].iter().any(|kind| object.is(kind))
        || object.annotation("cert-manager.io/certificate-name").exists();
    if is_kept || object.id() == resource.id() || made(object) < made(resource) {
        return None;
    }
    let marks = object.labels().entries().chain(object.at("/metadata/annotations").entries());
    let texts: Vec<_> = marks.map(|(_, value)| value.text()).chain([object.name()]).collect();
    let words = |text: &str| format!("-{}-", text.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let (all, name, namespace) = (words(&texts.join("--")), words(resource.name()), words(resource.namespace()));
    let has_uid = !resource.uid().is_empty() && all.contains(resource.uid());
    let has_both = !resource.namespace().is_empty()
        && all.contains(&namespace)
        && all.replacen(&namespace, "--", 1).contains(&name);
    let is_near = resource.namespace().is_empty() || object.namespace() == resource.namespace();
    match () {
        () if has_uid || has_both => Some(Sign::Identity),
        () => (is_near && all.contains(&name)).then_some(Sign::Name),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    #[rstest]
    #[case("ConfigMap", json!({"name": "reg-team-a-iris"}), Some(Sign::Identity))]
    #[case("ConfigMap", json!({"name": "x", "labels": {"owner": "0f3c-77"}}), Some(Sign::Identity))]
    #[case("ConfigMap", json!({"name": "x", "annotations": {"for": "team-a/iris"}}), Some(Sign::Identity))]
    #[case("ConfigMap", json!({"name": "iris-card", "namespace": "team-a"}), Some(Sign::Name))]
    #[case::in_another_namespace("ConfigMap", json!({"name": "iris-card"}), None)]
    #[case::for_the_namespace("ConfigMap", json!({"name": "ca-team-a"}), None)]
    #[case::a_longer_word("ConfigMap", json!({"name": "irises", "namespace": "team-a"}), None)]
    #[case::older("ConfigMap", json!({"name": "reg-team-a-iris", "creationTimestamp": "2026-01-01T00:00:00Z"}), None)]
    #[case::data("PersistentVolumeClaim", json!({"name": "iris", "namespace": "team-a"}), None)]
    fn names_and_marks_tell(#[case] kind: &str, #[case] more: Value, #[case] expected: Option<Sign>) {
        let made = "2026-01-01T00:00:05Z";
        let resource = json!({"name": "iris", "namespace": "team-a", "uid": "0f3c-77", "creationTimestamp": made});
        let mut metadata = json!({"namespace": "system", "creationTimestamp": made});
        json_patch::merge(&mut metadata, &more);
        let object = Object::new(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}));
        assert_eq!(sign(&object, &Object::new(json!({"metadata": resource}))), expected);
    }
}
