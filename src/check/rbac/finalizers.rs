use std::collections::BTreeSet;

use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Finding, ObjectId,
        rbac::{Permissions, Request},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/finalizers",
    depth: Depth::Manifests,
    needs: None,
    summary: "A controller may update the status of its kind, but not its finalizers",
    cause: "Controllers mark their children with `blockOwnerDeletion`. Where owner references are enforced, as on \
            OpenShift, that takes `update` on the owner's `finalizers`, and every child is refused with \"cannot set \
            blockOwnerDeletion\". Other clusters do not ask, which hides the fault.",
    cure: "grant `update` on the `finalizers` subresource of each kind that owns other objects",
    rule,
};

const CHILDREN: [(&str, &str); 7] = [
    ("", "pods"),
    ("", "services"),
    ("apps", "daemonsets"),
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("batch", "cronjobs"),
    ("batch", "jobs"),
];

/// A custom kind whose status an account may write.
struct Reconciled<'a> {
    group: &'a str,
    resource: &'a str,
    /// The entry of a rule's `resources` that says so.
    field: Field<'a>,
}

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let accounts: BTreeSet<_> = facts.stack.workloads().map(|workload| workload.account()).collect();
    for account in &accounts {
        let permissions = Permissions::of(facts.world, account);
        let mut kinds = reconciled(&permissions);
        kinds.retain(|kind| facts.stack.contains(kind.field.object.id()));
        if kinds.is_empty() || !makes_children(&permissions) {
            continue;
        }
        out.judged();
        let is_foreign = |kind: &Reconciled<'_>| {
            facts.world.find("CustomResourceDefinition", "", &format!("{}.{}", kind.resource, kind.group)).is_none()
        };
        kinds.sort_by_cached_key(|kind| (is_foreign(kind), kind.group, kind.resource, kind.field.object.id()));
        let has_rule = permissions.grants.iter().any(|grant| {
            grant.rule.get("resources").strings().any(|resource| resource.ends_with("/finalizers"))
                && grant.rule.get("verbs").strings().any(|verb| verb == "update" || verb == "*")
        });
        let is_covered = |kind: &Reconciled<'_>| {
            permissions.allows(Request::new("update", kind.group, &format!("{}/finalizers", kind.resource)))
        };
        if has_rule || kinds.iter().any(is_covered) {
            continue;
        }
        let Reconciled { group, resource, field } = &kinds[0];
        let message = format!(
            "{} does not let {account} update {resource}/finalizers: on OpenShift it cannot make their children",
            field.object.id()
        );
        let help = format!("add a rule with apiGroups [{group}], resources [{resource}/finalizers] and verbs [update]");
        out.report(Finding::warning(message).at(field).label("status, but no finalizers").help(help).key(resource));
    }
}

fn reconciled<'a>(permissions: &Permissions<'a>) -> Vec<Reconciled<'a>> {
    let mut kinds = Vec::new();
    for rule in permissions.grants.iter().map(|grant| &grant.rule) {
        if !rule.get("verbs").strings().any(|verb| matches!(verb, "update" | "patch" | "*")) {
            continue;
        }
        for group in rule.get("apiGroups").strings().filter(|group| !ObjectId::new(group, "", "", "").is_built_in()) {
            let kind =
                |field: Field<'a>| Some(Reconciled { group, resource: field.text().strip_suffix("/status")?, field });
            kinds.extend(rule.get("resources").items().filter_map(kind));
        }
    }
    kinds
}

/// Another project's kind of one of these names, such as a serverless Service, is a child all the same.
fn makes_children(permissions: &Permissions<'_>) -> bool {
    let in_any_group = |resource: &str| {
        let groups = permissions.grants.iter().flat_map(|grant| grant.rule.get("apiGroups").strings());
        groups
            .collect::<BTreeSet<_>>()
            .into_iter()
            .any(|group| permissions.allows(Request::new("create", group, resource)))
    };
    CHILDREN.iter().any(|(group, resource)| permissions.allows(Request::new("create", group, resource)))
        || in_any_group("services")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, specimen::Specimen};

    #[rstest]
    #[case::missing("statefulsets", "carts", "update", Status::Warned)]
    #[case::wrong_verb("jobs", "carts/finalizers", "patch", Status::Warned)]
    #[case::granted("deployments", "carts/finalizers", "update", Status::Passed)]
    #[case::of_another_kind("deployments", "tills/finalizers", "update", Status::Passed)]
    #[case::wildcard("deployments", "*", "*", Status::Passed)]
    #[case::no_children("events", "carts", "update", Status::NotApplicable)]
    fn a_maker_of_children_needs_them(
        #[case] child: &str,
        #[case] resource: &str,
        #[case] verb: &str,
        #[case] expected: Status,
    ) {
        let specimen = Specimen::sound().granted(&format!(
            "{{apiGroups: [shop.example], resources: [carts/status], verbs: [patch]}},
             {{apiGroups: [apps, batch], resources: [{child}], verbs: [create]}},
             {{apiGroups: [shop.example], resources: ['{resource}'], verbs: ['{verb}']}}"
        ));
        assert_eq!(CHECK.status(&specimen.linted()), expected);
    }
}
