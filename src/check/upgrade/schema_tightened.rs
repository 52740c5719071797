use serde_json::Value;

use crate::{
    check::{Check, Facts, Outcome, phrase::and_more, schemas},
    model::{Depth, Field, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "upgrade/schema-tightened",
    depth: Depth::Manifests,
    needs: Some(Phase::Upgrade),
    reads: &[],
    summary: "A CRD's new schema does not hold what the previous one did, in the same version",
    cause: "A field under `spec` is gone, has another type, has become required or has lost a value. Users' stored \
            objects silently lose the field, or are rejected when they are applied again.",
    remediation: "keep the field as it was, and make the change in a new version of the API",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for new in facts.stack.of_kind("CustomResourceDefinition") {
        let Some(old) = facts.previous_stack.get(new.id()) else { continue };
        out.judged();
        let mut breaks = Vec::new();
        for (version, schema) in schemas::served(new) {
            for (_, before) in schemas::served(old).filter(|(name, _)| *name == version) {
                compare(&before.value["properties"]["spec"], &schema.at("/properties/spec"), "spec", &mut breaks);
            }
        }
        let Some((field, first)) = breaks.first() else { continue };
        let finding =
            Finding::warning(format!("old objects of {} may break: {}", new.id(), and_more(first, breaks.len())));
        out.report(finding.at(field).causes(breaks.iter().map(|(_, what)| what.clone())));
    }
}

fn compare<'a>(old: &Value, new: &Field<'a>, path: &str, breaks: &mut Vec<(Field<'a>, String)>) {
    if old == new.value || !old.is_object() || !new.exists() {
        return;
    }
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let mut note = |key: &str, what: String| breaks.push((new.get(key), what));
    if old["type"].is_string()
        && new.value["type"].is_string()
        && old["type"] != new.value["type"]
        && !(old["type"] == "integer" && new.value["type"] == "number")
    {
        return note("type", format!("{path} has another type"));
    }
    let has_default =
        |name: &Value| new.get("properties").get(name.as_str().unwrap_or_default()).get("default").exists();
    for name in
        list(&new.value["required"]).iter().filter(|name| !list(&old["required"]).contains(name) && !has_default(name))
    {
        note("required", format!("{path}.{} is now required", name.as_str().unwrap_or_default()));
    }
    for value in
        list(&old["enum"]).iter().filter(|value| new.get("enum").exists() && !list(&new.value["enum"]).contains(value))
    {
        note("enum", format!("{path} no longer takes {value}"));
    }
    for (name, inner) in old["properties"].as_object().into_iter().flatten() {
        match new.get("properties").get(name) {
            now if now.exists() => compare(inner, &now, &format!("{path}.{name}"), breaks),
            _ if schemas::keeps_unknown_fields(new.value) => {}
            _ => breaks.push((new.get("properties"), format!("{path}.{name} is gone"))),
        }
    }
    ["items", "additionalProperties"]
        .iter()
        .for_each(|key| compare(&old[key], &new.get(key), &format!("{path}[]"), breaks));
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("properties: {}", Status::Warned)]
    #[case("properties: {hue: {enum: [red]}}", Status::Warned)]
    #[case("properties: {hue: {enum: [red, blue]}}, required: [hue]", Status::Warned)]
    #[case("properties: {hue: {enum: [red, blue, green]}, size: {default: 1}}, required: [size]", Status::Passed)]
    fn a_schema_may_only_widen(#[case] new: &str, #[case] expected: Status) {
        let crd = |schema: &str| fixtures::crd("", &format!("spec: {{{schema}}}"));
        assert_eq!(
            CHECK.status(&fixtures::charted(&crd("properties: {hue: {enum: [red, blue]}}"), &crd(new))),
            expected
        );
    }

    #[rstest]
    #[case("integer", Status::Passed)]
    #[case("string", Status::Warned)]
    fn only_an_integer_may_become_a_number(#[case] old: &str, #[case] expected: Status) {
        let crd = |kind: &str| fixtures::crd("", &format!("spec: {{properties: {{size: {{type: {kind}}}}}}}"));
        assert_eq!(CHECK.status(&fixtures::charted(&crd(old), &crd("number"))), expected);
    }
}
