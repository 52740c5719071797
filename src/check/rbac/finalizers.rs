use std::collections::BTreeSet;

use super::audit;
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Finding, Object, ObjectId, Profile, Severity,
        rbac::{Permissions, Request, resource_of},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/finalizers",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A controller may update the status of its kind, but not its finalizers",
    cause: "Controllers mark their children with `blockOwnerDeletion`. Where owner references are enforced, as on \
            OpenShift, that takes `update` on the owner's `finalizers`, and every child is refused with \"cannot set \
            blockOwnerDeletion\". Other clusters do not ask, which hides the fault.",
    remediation: "grant `update` on the `finalizers` subresource of each kind that owns other objects",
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
    let mut accounts: BTreeSet<_> = facts.workloads().map(|workload| workload.account()).collect();
    for (account, entries) in audit::by_account(facts) {
        if let Some(entry) = entries.iter().find(|entry| entry.message.contains("cannot set blockOwnerDeletion")) {
            out.report(refused(facts, &account).observed(&entry.message));
            accounts.remove(&account);
        }
    }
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
        // Where owner references are enforced and nothing was refused, children show that it does without.
        let is_enforced = facts.setting.profile == Profile::Openshift && facts.probe.refusals.is_some();
        // Under another profile it takes the full shape of a controller: it owns all that it reports on, and may change that.
        let is_controller = kinds.iter().all(|kind| {
            !is_foreign(kind)
                && ["update", "patch"]
                    .iter()
                    .any(|verb| permissions.allows(Request::new(verb, kind.group, kind.resource)))
        });
        if has_rule
            || (facts.setting.profile != Profile::Openshift && !is_controller)
            || kinds.iter().any(|kind| kind.is_covered_by(&permissions))
            || (is_enforced && kinds.iter().all(|kind| kind.has_children(facts)))
        {
            continue;
        }
        out.report(kinds[0].finding(Severity::Warning, account));
    }
}

/// The API server does not say which owner it was: most likely one of a kind that has objects and lacks the rule.
fn refused(facts: &Facts<'_>, account: &ObjectId) -> Finding {
    let permissions = Permissions::of(facts.world, account);
    let mut kinds = reconciled(&permissions);
    kinds.retain(|kind| !kind.is_covered_by(&permissions));
    match kinds.iter().min_by_key(|kind| (kind.objects(facts).next().is_none(), kind.group, kind.resource)) {
        Some(kind) => kind.finding(Severity::Error, account),
        None => {
            Finding::error(format!("{account} may not update the finalizers of an owner, and cannot make its children"))
                .about(account)
        }
    }
}

impl Reconciled<'_> {
    fn finding(&self, severity: Severity, account: &ObjectId) -> Finding {
        let Self { group, resource, field } = self;
        let message = format!(
            "{} does not let {account} update {resource}/finalizers: on OpenShift it cannot make their children",
            field.object.id()
        );
        let help = format!("add a rule with apiGroups [{group}], resources [{resource}/finalizers] and verbs [update]");
        Finding::new(severity, message).at(field).label("status, but no finalizers").help(help).key(resource)
    }

    fn is_covered_by(&self, permissions: &Permissions<'_>) -> bool {
        permissions.allows(Request::new("update", self.group, &format!("{}/finalizers", self.resource)))
    }

    fn objects<'f>(&self, facts: &'f Facts<'_>) -> impl Iterator<Item = &'f Object> {
        facts.live.iter().filter(|o| o.id().group == self.group && resource_of(facts.world, o.id()) == self.resource)
    }

    fn has_children(&self, facts: &Facts<'_>) -> bool {
        let uids: BTreeSet<_> = self.objects(facts).map(Object::uid).collect();
        facts.live.iter().flat_map(Object::owners).any(|owner| uids.contains(owner))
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
    let groups: BTreeSet<_> =
        permissions.grants.iter().flat_map(|grant| grant.rule.get("apiGroups").strings()).collect();
    let mut children = CHILDREN.into_iter().chain(groups.into_iter().map(|group| (group, "services")));
    children.any(|(group, resource)| permissions.allows(Request::new("create", group, resource)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, stack_fixture::StackFixture},
        evidence::{Evidence, cluster::AuditEntry},
    };

    fn refused_with(message: &str) -> Evidence {
        let rules =
            "{apiGroups: [shop.example], resources: [carts/status, tills/status, tills/finalizers], verbs: [update]}";
        let mut evidence = StackFixture::sound().granted(rules).installed();
        let account = evidence.stack().workloads().next().unwrap().account();
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        let entry = AuditEntry { user, code: 403, message: message.into(), ..AuditEntry::default() };
        evidence.probe.refusals = Some(vec![entry]);
        evidence
    }

    #[test]
    fn a_refusal_decides_even_where_another_kind_has_the_rule() {
        let finding = CHECK.fires(&refused_with("cannot set blockOwnerDeletion"));
        assert_eq!((finding.severity, finding.help.unwrap().contains("[carts/finalizers]")), (Severity::Error, true));
    }

    #[test]
    fn a_server_that_does_not_know_the_owners_kind_yet_is_not_the_roles_fault() {
        let evidence = refused_with("cannot set blockOwnerDeletion in this case because cannot find RESTMapping");
        assert_ne!(CHECK.status(&evidence), Status::Failed);
    }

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
        let fixture = StackFixture::sound().granted(&format!(
            "{{apiGroups: [shop.example], resources: [carts/status], verbs: [patch]}},
             {{apiGroups: [apps, batch], resources: [{child}], verbs: [create]}},
             {{apiGroups: [shop.example], resources: ['{resource}'], verbs: ['{verb}']}}"
        ));
        assert_eq!(CHECK.status(&fixture.linted_under(Profile::Openshift)), expected);
        assert_ne!(CHECK.status(&fixture.linted()), Status::Warned, "it only reports on carts");
    }
}
