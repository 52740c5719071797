//! The marks by which the harness's own objects and writes are told from the stack's.

use kube::api::{ObjectMeta, PostParams};
use serde_json::{Value, json};

use super::Kind;
use crate::model::Object;

/// On every object that the harness makes.
pub const LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "shakedown");

/// For a new object of the harness's own.
pub fn metadata(name: &str) -> ObjectMeta {
    let labels = [(LABEL.0.to_owned(), LABEL.1.to_owned())].into();
    ObjectMeta { name: Some(name.to_owned()), labels: Some(labels), ..ObjectMeta::default() }
}

/// A new object of the harness's own, with this content. `namespace` is empty for one of the whole cluster.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, mut content: Value) -> Object {
    content["apiVersion"] = api_version.into();
    content["kind"] = kind.into();
    content["metadata"]["name"] = name.into();
    content["metadata"]["labels"][LABEL.0] = LABEL.1.into();
    if !namespace.is_empty() {
        content["metadata"]["namespace"] = namespace.into();
    }
    Object::new(content)
}

/// A CRD for another project's kind, which takes any content and stores it in the first of its versions.
pub fn definition(kind: Kind, namespaced: bool, versions: &[&str]) -> Object {
    let version = |(index, name)| {
        json!({
            "name": name,
            "served": true,
            "storage": index == 0,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        })
    };
    let content = json!({
        // Required of any group under k8s.io.
        "metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": kind.group,
            "names": {"kind": kind.kind, "plural": kind.plural},
            "scope": if namespaced { "Namespaced" } else { "Cluster" },
            "versions": versions.iter().enumerate().map(version).collect::<Value>(),
        },
    });
    object("apiextensions.k8s.io/v1", Kind::CRD.kind, "", &kind.definition().name, content)
}

/// For writes that set a cluster up.
pub fn post() -> PostParams {
    PostParams { field_manager: Some("shakedown-cluster".to_owned()), ..PostParams::default() }
}
