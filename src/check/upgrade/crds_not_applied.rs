use serde_json::Value;

use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Object, Phase, Symptom, diff},
};

pub const CHECK: Check = Check {
    id: "upgrade/crds-not-applied",
    depth: Depth::Manifests,
    needs: Some(Phase::Upgrade),
    reads: &[],
    summary: "`helm upgrade` does not apply a new or changed CRD in the chart's `crds/`",
    cause: "Helm reads that folder on the first install only. Upgraded clusters keep the old schema, and prune or \
            reject the new fields. It is an error if the CRD is new, as they then lack it.",
    remediation: "move the CRDs into the templates or a chart of their own, apply them from a pre-upgrade hook, or give them an earlier stage",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (index, stage) in facts.stages.iter().enumerate() {
        let is_upgraded = facts
            .previous
            .iter()
            .filter_map(|old| old.chart.as_ref())
            .any(|old| stage.chart.iter().any(|new| new.is_same_release(old)));
        for new in
            stage.objects.of_kind("CustomResourceDefinition").filter(|crd| is_upgraded && crd.is_in_crds_folder())
        {
            out.judged();
            let id = new.id();
            let old = facts.previous_stack.get(id);
            let now = match &facts.install {
                Some(_) => facts.live.get(id),
                None => facts.stages[..index].iter().rev().chain(&facts.given).find_map(|s| s.objects.get(id)).or(old),
            };
            // A server fills defaults in, so only what the two releases spell differently counts.
            let mut changes = old.map(|old| diff::between(&schemas(old), &schemas(new))).unwrap_or_default();
            changes.retain(|change| now.is_none_or(|now| schemas(now).pointer(&change.path) == change.before.as_ref()));
            if now.is_some() && changes.is_empty() {
                continue;
            }
            if facts.setting.depth < Depth::Pods && facts.stack_may_change(id) {
                let by = facts.skipped_hook(&["pre-upgrade", "post-upgrade"], Some(id));
                out.not_checked(by.unwrap_or(format!("the stack may apply {id} itself, which needs running pods")));
                continue;
            }
            let mut finding = match changes.first().filter(|_| now.is_some()) {
                Some(change) => {
                    Finding::warning(format!("`helm upgrade` does not apply the change to {id}, as it is in `crds/`"))
                        .at(&new.at(&change.path))
                }
                None => Finding::error(format!("`helm upgrade` does not create {id}, as it is in `crds/`")).on(new),
            };
            finding.explains.extend(facts.lost_with(new));
            out.report(
                finding
                    .diff(changes)
                    .label("read on the first install only")
                    .symptom(Symptom::NotUpgraded(id.clone()))
                    .alike_in(&stage.name),
            );
        }
    }
}

/// A CRD's versions, less their prose.
fn schemas(crd: &Object) -> Value {
    fn strip(value: &mut Value) {
        value
            .as_object_mut()
            .into_iter()
            .for_each(|map| map.retain(|key, value| key != "description" || !value.is_string()));
        value.as_object_mut().into_iter().flatten().for_each(|(_, child)| strip(child));
        value.as_array_mut().into_iter().flatten().for_each(strip);
    }
    let mut versions = crd.at("/spec/versions").value.clone();
    strip(&mut versions);
    serde_json::json!({"spec": {"versions": versions}})
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        fixtures::{self, crd},
    };

    #[rstest]
    #[case::new_field("crds: ''", "size: {type: integer}, hue: {type: string}", Status::Warned)]
    #[case::new_prose("crds: ''", "size: {type: integer, description: How large}", Status::Passed)]
    #[case::templated("", "hue: {type: string}", Status::NotApplicable)]
    fn a_changed_schema_is_not_applied(#[case] place: &str, #[case] fields: &str, #[case] expected: Status) {
        assert_eq!(
            CHECK.status(&fixtures::charted(&crd(place, "size: {type: integer}"), &crd(place, fields))),
            expected
        );
    }

    #[test]
    fn a_new_crd_is_not_made() {
        let old = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
        assert_eq!(CHECK.status(&fixtures::charted(old, &crd("crds: ''", ""))), Status::Failed);
    }
}
