use std::collections::{BTreeMap, BTreeSet};

use super::audit;
use crate::{
    check::{Check, Facts, Outcome, pods},
    evidence::{Observation, cluster::AuditEntry},
    model::{
        Depth, Finding, ObjectId, Phase, Symptom,
        rbac::{Permissions, Request},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/refused",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: &[Observation::AuditLog, Observation::Installation, Observation::Objects],
    summary: "A ServiceAccount gets 403 Forbidden (missing RBAC rule)",
    cause: "The audit log shows it, even where the controller only retries in silence. A request that the roles allow \
            by the end of the install came too early, and is a warning. So is a read that was tried only once.",
    remediation: "add the rule to a role of the account",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if !facts.probe.pods.is_empty() {
        out.judged();
    }
    for (account, entries) in audit::by_account(facts) {
        let permissions = Permissions::of(facts.world, &account);
        let lacks: Vec<_> = entries.into_iter().filter_map(|entry| Lack::of(entry, &permissions)).collect();
        let (healed, lasting): (Vec<_>, Vec<_>) = lacks.iter().partition(|lack| lack.is_met_by(&permissions));
        let own_role =
            permissions.grants.iter().map(|grant| grant.rule.object).find(|role| facts.stack.contains(role.id()));
        let finding = match (lasting.iter().min_by_key(|lack| lack.is_tolerated()), healed.first()) {
            (Some(lack), _) => {
                let finding = Finding::error_if(!lack.is_tolerated(), format!("{account} may not {}", lack.action()))
                    .observed(if lack.entry.message.is_empty() { "403 Forbidden" } else { lack.entry.message.as_str() })
                    .help(help(&lasting, own_role.map(|role| role.id())))
                    .causes(lasting.iter().map(|lack| format!("resources: [{}]", lack.target())));
                let is_of_election = lasting.iter().all(|lack| lack.resource == "leases");
                let finding = if is_of_election { finding.symptom(Symptom::Refused(account.clone())) } else { finding };
                explain_crashes(facts, &account, finding)
            }
            (None, Some(lack)) => {
                Finding::warning(format!("{account} tried to {} before it was allowed to", lack.action()))
                    .observed(&lack.entry.message)
                    .help("apply the roles and their bindings before the workload")
                    .causes(["before it was allowed to".into()])
            }
            (None, None) => continue,
        };
        let finding = finding.about(&account).source(own_role.and_then(|role| role.source_at("/rules")));
        out.report(own_role.into_iter().fold(finding, |finding, role| finding.related(role.id())));
    }
}

/// The permission that a refused request lacked.
struct Lack<'a> {
    entry: &'a AuditEntry,
    verb: &'a str,
    resource: String,
}

impl<'a> Lack<'a> {
    /// `None` for what no rule would mend, such as a quota or a webhook's denial.
    fn of(entry: &'a AuditEntry, permissions: &Permissions<'_>) -> Option<Self> {
        let resource = entry.subresource.iter().fold(entry.resource.clone(), |parent, part| format!("{parent}/{part}"));
        let lack = |verb| Self { entry, verb, resource };
        match entry.message.as_str() {
            words if words.contains("ownerRef on a resource you can't delete") => Some(lack("delete")),
            words if words.contains("RBAC permissions not currently held") => {
                Some(lack(if entry.resource.ends_with("bindings") { "bind" } else { "escalate" }))
            }
            words if words.contains(&format!("User \"{}\" cannot", entry.user)) => Some(lack(&entry.verb)),
            // Old servers log no more than the reason, and a refused watch may be logged with its code alone.
            "Forbidden" | "" => Some(lack(&entry.verb)).filter(|lack| !lack.is_met_by(permissions)),
            _ => None,
        }
    }

    /// A program that asks once and lets it be may only be finding out what it can do.
    fn is_tolerated(&self) -> bool {
        matches!(self.verb, "get" | "list" | "watch") && self.entry.count == Some(1)
    }

    /// What the rule must name: `bind` is asked of the role that a binding refers to.
    fn target(&self) -> String {
        if self.verb == "bind" { self.resource.replace("binding", "") } else { self.resource.clone() }
    }

    fn is_met_by(&self, permissions: &Permissions<'_>) -> bool {
        let AuditEntry { group, namespace, name, .. } = self.entry;
        let (namespace, name) =
            (Some(namespace.as_deref().unwrap_or_default()), Some(name.as_deref().unwrap_or_default()));
        permissions.allows(Request { verb: self.verb, group, resource: &self.target(), namespace, name })
    }

    fn action(&self) -> String {
        let place = self.entry.namespace.as_ref().map_or("across the cluster", |_| "in a namespace");
        format!("{} {} {place}", self.verb, self.target())
    }
}

fn help(lacks: &[&Lack<'_>], role: Option<&ObjectId>) -> String {
    let mut verbs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for lack in lacks {
        let verbs = verbs.entry((&lack.entry.group, lack.target())).or_default();
        verbs.insert(lack.verb);
        // An informer that may not list never gets as far as watching.
        verbs.extend((lack.verb == "list").then_some("watch"));
    }
    let rules = verbs.into_iter().map(|((group, resource), verbs)| {
        format!("{{apiGroups: [{group:?}], resources: [{resource}], verbs: [{}]}}", Vec::from_iter(verbs).join(", "))
    });
    let reaches = |role: &&ObjectId| {
        role.namespace.is_empty() || lacks.iter().all(|lack| lack.entry.namespace.as_ref() == Some(&role.namespace))
    };
    let role = role.filter(reaches).map_or("a ClusterRole bound to it".into(), ToString::to_string);
    format!("add to {role}: {}", Vec::from_iter(rules).join(", "))
}

fn explain_crashes(facts: &Facts<'_>, account: &ObjectId, finding: Finding) -> Finding {
    let complaining = pods::running(facts).filter(|running| {
        let mut lines = running.view.troubles.iter().flat_map(|trouble| &trouble.log);
        running.pod.account() == *account && lines.any(|line| line.to_lowercase().contains("forbidden"))
    });
    complaining.fold(finding, |finding, running| finding.explains(Symptom::NotReady(running.id().clone())))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
    };

    const ROLE: &str = "---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: app},
 rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: app},
 roleRef: {kind: ClusterRole, name: app}, subjects: [{kind: ServiceAccount, name: default, namespace: default}]}
";

    fn refused(account: &str, resource: &str, message: Option<&str>) -> PodFixture {
        let user = format!("system:serviceaccount:default:{account}");
        let message = message.map_or(format!("User \"{user}\" cannot list resource \"{resource}\""), Into::into);
        let entry = AuditEntry {
            user,
            verb: "list".into(),
            resource: resource.into(),
            code: 403,
            message,
            ..Default::default()
        };
        let mut fixture = PodFixture::new(&format!("{STACK}{ROLE}"));
        fixture.0.probe.refusals = Some(vec![entry]);
        fixture
    }

    #[test]
    fn the_help_is_the_rule_that_mends_it() {
        let help = CHECK.fires(&refused("default", "secrets", None)).help.unwrap();
        assert_eq!(help, r#"add to ClusterRole app: {apiGroups: [""], resources: [secrets], verbs: [list, watch]}"#);
    }

    #[rstest]
    #[case::allowed_by_now(refused("default", "pods", None), Status::Warned)]
    #[case::on_an_old_server(refused("default", "secrets", Some("Forbidden")), Status::Failed)]
    #[case::logged_without_words(refused("default", "secrets", Some("")), Status::Failed)]
    #[case::of_another_account(refused("stranger", "secrets", None), Status::Passed)]
    #[case::not_for_want_of_a_rule(refused("default", "secrets", Some("exceeded quota")), Status::Passed)]
    fn refusals_are_weighed(#[case] fixture: PodFixture, #[case] status: Status) {
        assert_eq!(CHECK.status(&fixture), status);
    }

    #[test]
    fn with_no_audit_log_nothing_is_checked() {
        let mut fixture = PodFixture::new(STACK);
        fixture.0.probe.refusals = None;
        assert_eq!(CHECK.status(&fixture), Status::NotChecked);
    }

    #[rstest]
    #[case("list", 1, Status::Warned)]
    #[case("list", 2, Status::Failed)]
    #[case("create", 1, Status::Failed)]
    fn a_read_that_is_not_tried_again_is_a_warning(#[case] verb: &str, #[case] count: u32, #[case] status: Status) {
        let mut fixture = refused("default", "secrets", None);
        let entry = &mut fixture.0.probe.refusals.as_mut().unwrap()[0];
        (entry.verb, entry.count) = (verb.into(), Some(count));
        assert_eq!(CHECK.status(&fixture), status);
    }

    #[test]
    fn an_account_that_an_operator_made_is_the_stacks() {
        let fixture =
            refused("worker", "secrets", None).made("{apiVersion: v1, kind: ServiceAccount, metadata: {name: worker}}");
        assert_eq!(CHECK.status(&fixture), Status::Failed);
    }
}
