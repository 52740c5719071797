use serde_json::Value;

use crate::{
    check::{Check, Facts, Outcome},
    evidence::Writer,
    model::{Depth, Field, Finding, Phase, rbac},
};

pub const CHECK: Check = Check {
    id: "idempotency/not-stored",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: Check::STATE,
    summary: "The API server drops a field that the manifest sets",
    cause: "The field is pruned, behind a feature gate, or never stored. It has no effect, and a GitOps tool shows \
            the object as out of sync for ever.",
    remediation: "remove the field from the manifest, or add it to the CRD",
    rule,
};

/// What the server moves elsewhere, or fills in itself.
const EXEMPT: [&str; 4] = ["/status", "/stringData", "/metadata/creationTimestamp", "/metadata/generateName"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    let told: std::collections::HashSet<_> = pass
        .warnings
        .iter()
        .filter(|remark| remark.message.contains("unknown field"))
        .map(|remark| &remark.object)
        .chain(pass.refusals.iter().map(|r| &r.object))
        .collect();
    let has_steps = facts.scenarios.steps().next().is_some();
    for (sent, live) in
        facts.stack.iter().filter_map(|sent| Some((facts.stack.get(sent.id())?, facts.live.get(sent.id())?)))
    {
        // Another writer may have removed a field, and another version of the API may spell it otherwise.
        let is_shared = live
            .managers()
            .any(|manager| facts.writers.of(manager) == Writer::Controller || manager == "shakedown-scenario");
        let may_be_mutated = (facts.setting.depth == Depth::Pods || has_steps) && !sent.is("CustomResourceDefinition");
        let is_as_sent = sent.origin().is_some()
            && !sent.is_in_crds_folder()
            && !sent.is_helm_hook()
            && sent.api_version() == live.api_version();
        if is_shared
            || may_be_mutated
            || !is_as_sent
            || told.contains(sent.id())
            || rbac::is_aggregated(sent)
            || pass.first_fault().is_some()
            || (sent.template().is_some() && facts.upgrade.is_some())
        {
            continue;
        }
        out.judged();
        // Argo CD and Flux compare a CRD as it is written, and the other kinds less their zero values.
        let of_crd = Some(sent.at("/spec/preserveUnknownFields"))
            .filter(|field| sent.is("CustomResourceDefinition") && field.exists() && !live.at(&field.pointer).exists());
        let Some(field) = of_crd.or_else(|| dropped(sent.json(), live.json(), "").map(|pointer| sent.at(&pointer)))
        else {
            continue;
        };
        let path = field.pointer[1..].replace('/', ".");
        let shown = Field::unescape(&path);
        let finding = Finding::warning(format!("the API server does not store {shown} of {}", sent.id())).at(&field);
        out.report(finding.label("dropped").alike_in(&path).key(path));
    }
}

fn dropped(sent: &Value, live: &Value, pointer: &str) -> Option<String> {
    match (sent, live) {
        _ if sent == live || EXEMPT.contains(&pointer) => None,
        (Value::Object(map), _) => {
            map.iter().find_map(|(key, value)| dropped(value, &live[key], &format!("{pointer}/{}", Field::escape(key))))
        }
        (Value::Array(items), Value::Array(stored)) if items.len() == stored.len() => items
            .iter()
            .zip(stored)
            .enumerate()
            .find_map(|(index, (item, stored))| dropped(item, stored, &format!("{pointer}/{index}"))),
        (_, Value::Null) if *sent != false && *sent != 0 && *sent != "" && *sent != serde_json::json!([]) => {
            Some(pointer.into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("spec: {a: [{b: 1, c: 2}]}", Status::Warned)]
    #[case("spec: {a: [{b: 1, c: false, d: {}}]}, status: {e: 1}", Status::Passed)]
    fn zero_values_and_status_may_go(#[case] sent: &str, #[case] expected: Status) {
        let mut evidence = fixtures::installed(&fixtures::named("v1", "Service", sent));
        evidence.live = fixtures::objects(&fixtures::named("v1", "Service", "spec: {a: [{b: 1}], f: 1}"));
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
