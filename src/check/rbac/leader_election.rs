use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding, Symptom,
        flags::Flag,
        rbac::{Permissions, Request},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/leader-election",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A controller elects a leader, and may not hold a Lease",
    cause: "Client libraries have moved their lock from ConfigMaps to Leases, and roles were left behind. The pod is \
            healthy and ready, never becomes leader, and reconciles nothing.",
    remediation: "grant get, create and update on `leases` in the group coordination.k8s.io",
    rule,
};

const VERBS: [&str; 3] = ["get", "create", "update"];
/// From about this release on, libraries take a Lease by default.
const FIRST_WITH_LEASE_LOCKS: u16 = 20;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads() {
        let flags: Vec<_> =
            workload.containers().flat_map(|container| Flag::of(&container)).filter(is_about_it).collect();
        let Some(switch) = flags.iter().find(|flag| turns_it_on(flag)) else { continue };
        let value =
            |word| flags.iter().find(|flag| flag.words.last().is_some_and(|last| last == word))?.value.as_deref();
        let lock = value("lock").unwrap_or_default();
        if matches!(lock, "configmaps" | "endpoints") {
            continue;
        }
        out.judged();
        let (id, account) = (workload.object.id(), workload.account());
        let namespace = value("namespace").filter(|name| !name.is_empty() && !name.contains('$'));
        let permissions = Permissions::of(facts.world, &account);
        let lacking = |group, resource, namespace| -> Vec<_> {
            let is_allowed = |verb| permissions.allows(Request { namespace, ..Request::new(verb, group, resource) });
            VERBS.into_iter().filter(|verb| !is_allowed(verb)).collect()
        };
        let home = namespace.unwrap_or(&id.namespace);
        let mut lacks = lacking("coordination.k8s.io", "leases", Some(home));
        // A stack that ships the Lease need not let it be created.
        lacks.retain(|&verb| verb != "create" || facts.stack.of_kind("Lease").all(|lease| lease.namespace() != home));
        let has_old_lock = !lock.contains("leases")
            && ["configmaps", "endpoints"].iter().any(|resource| lacking("", resource, Some(home)).is_empty());
        if lacks.is_empty() || (has_old_lock && facts.setting.kubernetes.minor < FIRST_WITH_LEASE_LOCKS) {
            continue;
        }
        if let Some(reason) = facts.blind_to_grants() {
            out.not_checked(reason);
            continue;
        }
        let may_hold_it_elsewhere = namespace.is_none() && lacking("coordination.k8s.io", "leases", None).is_empty();
        let is_certain = !has_old_lock && !may_hold_it_elsewhere && permissions.unresolved.is_empty();
        let message = format!("{id} elects a leader, but {account} may not {} leases in {home}", lacks.join(", "));
        let mut finding = Finding::error_if(is_certain, message);
        finding.related.extend(permissions.grants.iter().map(|grant| grant.rule.object.id().clone()));
        out.report(finding.at(&switch.field).label("needs a Lease").explains(Symptom::Refused(account)));
    }
}

fn is_about_it(flag: &Flag<'_>) -> bool {
    flag.words.concat().contains("leaderelect")
}

fn turns_it_on(flag: &Flag<'_>) -> bool {
    let rest = flag.words.concat().replace("leaderelection", "").replace("leaderelect", "");
    let is_plain = rest.is_empty() || rest.ends_with("enable") || rest.ends_with("enabled");
    match rest.as_str() {
        "disable" | "disabled" => flag.switch() == Some(false),
        _ => is_plain && flag.switch() == Some(true),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("args: [--leader-elect]", "events", "'*'", Status::Failed)]
    #[case("args: [-enableLeaderElection=true]", "leases", "get, create", Status::Failed)]
    #[case("env: [{name: LEADER_ELECTION_ENABLED, value: 'true'}]", "events", "get", Status::Failed)]
    #[case("args: [--leader-elect, --leader-elect-resource-lock=leases]", "configmaps", "'*'", Status::Failed)]
    #[case("args: [--leader-elect]", "configmaps", "'*'", Status::Warned)]
    #[case("args: [--leader-elect]", "leases", "get, create, update", Status::Passed)]
    #[case("args: [--leader-elect=false]", "events", "get", Status::NotApplicable)]
    fn an_election_needs_a_lock(
        #[case] args: &str,
        #[case] resource: &str,
        #[case] verbs: &str,
        #[case] expected: Status,
    ) {
        let rule = format!("{{apiGroups: ['', coordination.k8s.io], resources: [{resource}], verbs: [{verbs}]}}");
        assert_eq!(CHECK.status(&StackFixture::sound().with("args: []", args).granted(&rule).linted()), expected);
    }
}
