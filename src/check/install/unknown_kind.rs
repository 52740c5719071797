use std::collections::BTreeMap;

use super::removals::Removal;
use crate::{
    check::{Check, Facts, Outcome, phrase::and_more, schemas},
    model::{Depth, Finding, Object, ObjectId, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/unknown-kind",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An object is of a kind or version that the cluster does not serve",
    cause: "Its CRD is another project's, comes in a later stage, or does not serve that version. The install stops with \
            \"no matches for kind\".",
    remediation: "install the CRD in an earlier stage, or name what provides it with `--given`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut kinds: BTreeMap<_, (usize, Vec<&Object>)> = BTreeMap::new();
    for (index, stage) in facts.stages.iter().enumerate() {
        for object in stage.objects.iter().filter(|object| Removal::of(object, facts.setting.kubernetes).is_none()) {
            kinds.entry((object.api_version(), &object.id().kind)).or_insert((index, Vec::new())).1.push(object);
        }
    }
    let unmatched = facts.install.iter().flat_map(|pass| &pass.refusals);
    let unmatched: BTreeMap<_, _> = unmatched.filter(|r| r.status.is_kind_unknown()).map(|r| (&r.object, r)).collect();
    for ((api_version, kind), (stage, objects)) in kinds {
        out.judged();
        let Some(first) = objects.iter().min_by_key(|object| object.id()) else { continue };
        let refusals: Vec<_> = objects.iter().filter_map(|object| unmatched.get(object.id())).collect();
        let definition = facts.world.definition_of(first.id());
        let flaw = definition.and_then(|definition| flaw(facts, definition, first, stage));
        let is_seen = match (&facts.install, definition) {
            (Some(_), None) => refusals.iter().any(|refusal| !refusal.healed),
            (Some(_), Some(_)) => flaw.is_some() && refusals.iter().any(|refusal| !refusal.healed),
            (None, None) if is_from_elsewhere(first.id()) => {
                out.not_checked(format!("nothing here defines {kind} in {api_version}: use `shakedown run`"));
                false
            }
            (None, _) => flaw.is_some(),
        };
        if !is_seen {
            continue;
        }
        let all = and_more(first.id(), objects.len());
        let mut finding =
            Finding::error(format!("no matches for kind {kind} in version {api_version}, which {all} needs"))
                .at(&first.at("/apiVersion"))
                .label(flaw.unwrap_or_else(|| "no such kind in this version".into()));
        finding.related.extend(definition.map(|definition| definition.id().clone()));
        finding.explains.extend(refusals.iter().map(|refusal| Symptom::Refused(refusal.object.clone())));
        out.report(finding);
    }
}

/// cert-manager's kinds have a check of their own.
fn is_from_elsewhere(id: &ObjectId) -> bool {
    !id.is_built_in() && !id.is_cert_manager()
}

/// Why a CRD is of no use to an object of its kind in a stage.
fn flaw(facts: &Facts<'_>, definition: &Object, object: &Object, stage: usize) -> Option<String> {
    let mut served: Vec<_> = schemas::served(definition).map(|(version, _)| version).collect();
    if served.is_empty() {
        served.extend(definition.at("/spec/version").str());
    }
    let mut before = facts.given.iter().chain(&facts.previous).chain(facts.stages.iter().take(stage + 1));
    if facts.stack.contains(definition.id()) && !before.any(|stage| stage.objects.contains(definition.id())) {
        Some("its CRD comes in a later stage".into())
    } else if !served.iter().any(|version| object.api_version().ends_with(&format!("/{version}"))) {
        Some(format!("its CRD serves only [{}]", served.join(", ")))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{
        Status, all, fixtures, judge,
        stack_fixture::{CART, StackFixture},
    };

    #[test]
    fn a_version_must_be_served() {
        let fixture = StackFixture::sound().with_carts().plus(CART).with("shop.example/v1", "shop.example/v2");
        assert_eq!(CHECK.fires(&fixture.linted()).label.unwrap(), "its CRD serves only [v1]");
    }

    #[test]
    fn the_order_of_the_stages_decides() {
        let mut evidence = StackFixture::sound().with_carts().linted();
        evidence.stages.push(fixtures::stage(CART));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        evidence.stages.reverse();
        assert_eq!(CHECK.status(&evidence), Status::Failed);
    }

    #[test]
    fn another_projects_kind_is_decided_by_the_server() {
        let fixture = StackFixture::sound().with("[carts]", "[tills]").plus(CART);
        assert_eq!(CHECK.status(&fixture.linted()), Status::NotChecked);
        let findings = judge(&fixture.refused("first", "no matches for kind \"Cart\""), &all()).findings;
        assert_eq!(findings.iter().map(|finding| &finding.check).collect::<Vec<_>>(), [CHECK.id]);
    }
}
