//! Walking a CRD's schemas.

use crate::model::{Field, Object};

/// The schema of each served version, with the version's name.
pub fn served(crd: &Object) -> impl Iterator<Item = (&str, Field<'_>)> {
    let versions = crd.at("/spec/versions").items().filter(|version| version.get("served").bool() != Some(false));
    versions.map(|version| (version.get("name").text(), version.at("/schema/openAPIV3Schema")))
}

pub fn keeps_unknown_fields(schema: &serde_json::Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
        || schema["x-kubernetes-embedded-resource"] == true
        || !schema["additionalProperties"].is_null()
}
