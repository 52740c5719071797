//! The marks by which the harness's own objects and writes are told from the stack's.

use kube::api::{ObjectMeta, PostParams};

/// On every object that the harness makes.
pub const LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "shakedown");

/// For a new object of the harness's own.
pub fn metadata(name: &str) -> ObjectMeta {
    let labels = [(LABEL.0.to_owned(), LABEL.1.to_owned())].into();
    ObjectMeta { name: Some(name.to_owned()), labels: Some(labels), ..ObjectMeta::default() }
}

/// For writes that set a cluster up.
pub fn post() -> PostParams {
    PostParams { field_manager: Some("shakedown-cluster".to_owned()), ..PostParams::default() }
}
