use serde_json::Value;

use crate::{
    check::{Check, Facts, Outcome, schemas},
    model::{Depth, Field, Finding},
};

pub const CHECK: Check = Check {
    id: "install/metadata-pruned",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A CRD drops the labels and annotations of an embedded pod template",
    cause: "The template's `metadata` is an object with no properties, so the API server prunes or rejects all that \
            users put there. controller-gen writes it so unless told otherwise.",
    remediation: "generate the CRD with `crd:generateEmbeddedObjectMeta=true`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for crd in facts.stack.of_kind("CustomResourceDefinition") {
        out.judged();
        let mut specs = schemas::served(crd).map(|(_, schema)| schema.at("/properties/spec"));
        if let Some(field) = specs.find_map(|spec| Some(spec.at(&pruned(spec.value)?))) {
            let finding = Finding::warning(format!("{} drops the labels and annotations of a pod template", crd.id()));
            out.report(finding.at(&field).label("no properties").alike_in(crd.at("/spec/group").text()));
        }
    }
}

/// A pointer to the first such `metadata`.
fn pruned(schema: &Value) -> Option<String> {
    let (metadata, is_template) =
        (&schema["properties"]["metadata"], schema["properties"]["spec"]["properties"]["containers"].is_object());
    if is_template
        && metadata["type"] == "object"
        && metadata["properties"].is_null()
        && !schemas::keeps_unknown_fields(metadata)
        && !schemas::keeps_unknown_fields(schema)
    {
        return Some("/properties/metadata".into());
    }
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    let inner =
        properties.find_map(|(name, inner)| Some(format!("/properties/{}{}", Field::escape(name), pruned(inner)?)));
    inner.or_else(|| {
        ["items", "additionalProperties"].iter().find_map(|key| Some(format!("/{key}{}", pruned(schema.get(key)?)?)))
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("{type: object}", Status::Warned)]
    #[case("{type: object, properties: {labels: {}}}", Status::Passed)]
    #[case("{type: object, x-kubernetes-preserve-unknown-fields: true}", Status::Passed)]
    fn it_needs_properties(#[case] metadata: &str, #[case] expected: Status) {
        let template = format!("{{properties: {{metadata: {metadata}, spec: {{properties: {{containers: {{}}}}}}}}}}");
        assert_eq!(
            CHECK.status(&fixtures::linted(&fixtures::crd(
                "",
                &format!("spec: {{properties: {{pods: {{items: {template}}}}}}}")
            ))),
            expected
        );
    }
}
