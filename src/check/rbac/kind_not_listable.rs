use std::collections::BTreeMap;

use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding, Object,
        rbac::{Permissions, Request},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/kind-not-listable",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The stack ships a CRD whose objects its controller may not list",
    cause: "Its account may list most kinds of that API group, and no account of the stack may list this one. A \
            controller that watches the kind never gets its caches filled, and exits.",
    remediation: "add the kind to the rule that has the others, with get, list and watch",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    facts
        .stack
        .of_kind("CustomResourceDefinition")
        .for_each(|crd| groups.entry(crd.at("/spec/group").text()).or_default().push(crd));
    for (group, mut crds) in groups {
        crds.sort_by_key(|crd| crd.id());
        let (listed, unlisted): (Vec<_>, Vec<_>) = crds.into_iter().partition(|crd| facts.stack_may(listing(crd)));
        if listed.is_empty() {
            continue;
        }
        out.judged();
        // A kind with no status is often data that another program reads, and many such are for an optional controller.
        let is_reconciled =
            |crd: &&&Object| crd.storage_version().is_some_and(|version| version.at("/subresources/status").exists());
        for crd in unlisted.iter().filter(is_reconciled).filter(|_| unlisted.len() <= listed.len().min(2)) {
            let rules = facts.workloads().filter_map(|workload| {
                let permissions = Permissions::of(facts.world, &workload.account());
                let reports_on = |other: &Object| {
                    let status = format!("{}/status", other.at("/spec/names/plural").text());
                    ["update", "patch"].iter().any(|verb| permissions.allows(Request::new(verb, group, &status)))
                };
                // One that merely reads some kinds shares the group with other controllers.
                let lists_all = listed
                    .iter()
                    .all(|other| permissions.allows(listing(other)) && (!is_reconciled(&other) || reports_on(other)));
                Some((
                    workload.account(),
                    permissions.grant(listing(listed[0])).filter(|_| lists_all)?.rule.get("resources"),
                ))
            });
            let Some((account, rule)) = rules.min_by_key(|(account, _)| account.clone()) else { continue };
            if let Some(reason) = facts.blind_to_grants() {
                out.not_checked(reason);
                continue;
            }
            let plural = crd.at("/spec/names/plural").text();
            let finding = Finding::warning(format!("{account} may list the other kinds of {group}, but not {plural}"));
            out.report(finding.at(&rule).label(format!("lacks {plural}")).key(plural).related(crd.id()));
        }
    }
}

fn listing(crd: &Object) -> Request<'_> {
    Request::new("list", crd.at("/spec/group").text(), crd.at("/spec/names/plural").text())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("reefs, lagoons", Status::Warned)]
    #[case("reefs, lagoons, channels", Status::Passed)]
    fn a_new_kind_needs_its_rule(#[case] resources: &str, #[case] expected: Status) {
        let stack = include_str!("../../../fixtures/lint/new-kind-without-rule/broken.yaml")
            .replace("[reefs, lagoons]", &format!("[{resources}]"));
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }
}
