use std::collections::{BTreeMap, HashSet};

use crate::{
    check::{Check, Facts, Outcome},
    evidence::Resource,
    model::{
        Depth, Field, Finding, ObjectId,
        rbac::{self, Request},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/unknown-resource",
    depth: Depth::Api,
    needs: None,
    reads: &[],
    summary: "A rule names a resource that its API group does not have",
    cause: "Rules are not validated. One with a kind for a plural, a slip of the pen or the wrong group is accepted \
            and grants nothing. A name that resembles no real resource is taken for an optional integration.",
    remediation: "write the plural and the group as `kubectl api-resources` lists them",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut groups: BTreeMap<&str, Vec<&Resource>> = BTreeMap::new();
    facts.served.iter().for_each(|resource| groups.entry(&resource.group).or_default().push(resource));
    let served: HashSet<_> = facts.served.iter().map(|resource| (&*resource.group, &*resource.plural)).collect();
    let roles = || facts.stack.of_kind("Role").chain(facts.stack.of_kind("ClusterRole"));
    let named: HashSet<_> =
        roles().flat_map(|role| role.at("/rules").items()).flat_map(|rule| rule.get("resources").strings()).collect();
    // If no rule names one kind of the stack, and only one, it has likely been renamed.
    let is_unnamed = |real: &&Resource| {
        !named.contains(&*real.plural) && facts.stack.contains(&ObjectId::crd(&real.plural, &real.group))
    };
    for role in roles() {
        for rule in role.at("/rules").items() {
            let listed: Vec<_> = rule.get("apiGroups").strings().collect();
            if listed.is_empty() || !listed.iter().all(|group| groups.contains_key(group)) {
                continue;
            }
            out.judged();
            for entry in rule.get("resources").items() {
                let name = entry.text().split('/').next().unwrap_or_default();
                if name == "*" || listed.iter().any(|group| served.contains(&(*group, name))) {
                    continue;
                }
                let near = listed.iter().flat_map(|group| &groups[group]).copied().find(|real| resembles(name, real));
                let moved =
                    || facts.served.iter().filter(|real| real.plural == name).min_by_key(|real| real.group.len());
                let renamed = || {
                    let unnamed: Vec<_> =
                        listed.iter().flat_map(|group| &groups[group]).copied().filter(is_unnamed).collect();
                    <[_; 1]>::try_from(unnamed).ok().map(|[only]| only)
                };
                let Some(meant) = near.or_else(moved).or_else(renamed) else { continue };
                // A role that also has the right rule keeps the wrong one for older clusters, or does not miss it.
                if !is_made_up_for(&rbac::rules_of(facts.stack, role), &rule, meant) {
                    let message = format!("{} grants nothing on {name}: {listed:?} has no such resource", role.id());
                    let help = format!("the API server has `{}` in the group {:?}", meant.plural, meant.group);
                    out.report(Finding::warning(message).at(&entry).label("no such resource").help(help).key(name));
                }
            }
        }
    }
}

fn resembles(name: &str, real: &Resource) -> bool {
    let name = name.to_lowercase();
    name.trim_end_matches('s') == real.kind.to_lowercase().trim_end_matches('s')
        || strsim::osa_distance(&name, &real.plural) <= if name.len() > 8 { 2 } else { 1 }
}

fn is_made_up_for(rules: &[Field<'_>], wrong: &Field<'_>, meant: &Resource) -> bool {
    let is_granted =
        |verb| rules.iter().any(|rule| Request::new(verb, &meant.group, &meant.plural).is_covered_by(rule));
    wrong.get("verbs").strings().any(is_granted)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case::wrong_group("''", "deployments", Status::Warned)]
    #[case::kind("apps", "Deployment", Status::Warned)]
    #[case::slip("apps", "deploymnets/status", Status::Warned)]
    #[case::one_of_the_groups("'', apps", "deployments/finalizers", Status::Passed)]
    #[case::only_for_authorization("''", "users", Status::Passed)]
    #[case::old_name("shop.example", "baskets", Status::Warned)]
    #[case::beside_the_new_name("shop.example", "baskets, carts", Status::Passed)]
    #[case::absent_group("mesh.example", "deployments", Status::NotApplicable)]
    fn a_rule_must_name_something(#[case] groups: &str, #[case] resource: &str, #[case] expected: Status) {
        let rule = format!("{{apiGroups: [{groups}], resources: [{resource}], verbs: [get]}}");
        let mut evidence = StackFixture::sound().with_carts().granted(&rule).installed();
        evidence.served.extend([("", "Pod"), ("apps", "Deployment"), ("shop.example", "Cart")].map(|(group, kind)| {
            Resource {
                group: group.into(),
                version: "v1".into(),
                kind: kind.into(),
                plural: kind.to_lowercase() + "s",
                namespaced: true,
                verbs: Vec::new(),
            }
        }));
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
