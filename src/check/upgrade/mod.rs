//! What happens when the stack is installed over its previous release.

mod crds_not_applied;
mod deletes_data;
mod differs_from_fresh;
mod immutable_field;
mod missing_object;
mod orphaned;
mod previous_broken;
mod refused;
mod rejection;
mod stored_version;

pub const CHECKS: &[super::Check] = &[
    crds_not_applied::CHECK,
    deletes_data::CHECK,
    differs_from_fresh::CHECK,
    immutable_field::CHECK,
    missing_object::CHECK,
    orphaned::CHECK,
    previous_broken::CHECK,
    refused::CHECK,
    stored_version::CHECK,
];

#[cfg(test)]
fn crd(annotations: &str, field: &str) -> String {
    let schema = format!("{{openAPIV3Schema: {{properties: {{{field}}}}}}}");
    let metadata = format!("{{name: carts.shop.example, annotations: {{{annotations}}}}}");
    format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {metadata}, spec: {{versions: [{{name: v1, schema: {schema}}}]}}}}"
    )
}
