use std::{cell::LazyCell, collections::HashSet};

use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Finding, Key, Object, ObjectId, Workload,
        rbac::{self, Permissions},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/account-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A binding names a ServiceAccount that does not exist",
    cause: "A subject is plain text, so it stays behind when an overlay renames the account or moves it to another \
            namespace. The binding is accepted, and the real account's requests are forbidden at run time.",
    remediation: "correct the subject's name and namespace",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let inhabited: HashSet<_> = facts.workloads().map(|workload| workload.object.namespace()).collect();
    let accounts = |workload: Workload<'_>| workload.account();
    let used: LazyCell<HashSet<_>, _> = LazyCell::new(|| facts.workloads().map(accounts).collect());
    let lasting: LazyCell<HashSet<_>, _> =
        LazyCell::new(|| facts.workloads().filter(|it| !it.object.is_helm_hook()).map(accounts).collect());
    for binding in rbac::bindings(facts.stack) {
        for subject in binding.at("/subjects").items().filter(|subject| subject.get("kind").text() == "ServiceAccount")
        {
            out.judged();
            let namespace = subject.get("namespace").str().unwrap_or(binding.namespace());
            let account = ObjectId::core("ServiceAccount", namespace, subject.get("name").text());
            if account.name == "default" || facts.world.contains(&account) {
                continue;
            }
            let meant = facts.lookalike(&account);
            let is_unbound = |meant: &&Object| {
                lasting.contains(meant.id())
                    && facts
                        .world
                        .with(Key::Subject { namespace: meant.namespace(), name: meant.name() })
                        .next()
                        .is_none()
            };
            let meant = meant.filter(|meant| meant.name() == account.name || is_unbound(meant));
            // A chart's values often leave an account to the user, and its own are named after the release.
            let is_sibling = |meant: &Object| meant.name().starts_with(&account.name) && meant.name() != account.name;
            if binding.template().is_some() && meant.is_none_or(is_sibling) {
                continue;
            }
            // One binding often lists the accounts of all parts, of which only some are installed.
            let is_known =
                |other: Field<'_>| facts.stack.find("ServiceAccount", namespace, other.get("name").text()).is_some();
            if meant.is_none() && binding.at("/subjects").items().any(is_known) {
                continue;
            }
            // An account in another project's namespace is an optional integration, such as a metrics scraper.
            if meant.is_none() && (!inhabited.contains(namespace) || namespace.starts_with("kube-")) {
                continue;
            }
            if let Some(reason) = facts.blind_to(&account) {
                out.not_checked(reason);
                continue;
            }
            let wrong = if meant.is_some_and(|meant| meant.name() == account.name) { "namespace" } else { "name" };
            // A chart knows its namespace, so its pods surely run as the other account.
            let is_bound = |meant: &Object| {
                Permissions::of(facts.world, meant.id())
                    .grants
                    .iter()
                    .any(|grant| grant.rule.object.name() == binding.at("/roleRef/name").text())
            };
            let is_certain = wrong == "namespace"
                && binding.template().is_some()
                && meant.is_some_and(|meant| used.contains(meant.id()) && !is_bound(meant));
            let message = format!("{} is for {account}, which does not exist", binding.id());
            let finding = Finding::error_if(is_certain, message).at(&subject.get(wrong));
            out.report(finding.label("no such ServiceAccount").key(&account).suggests(meant));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("name: clerk, namespace: system", Status::Warned)]
    #[case("name: porter, namespace: shop", Status::Warned)]
    #[case("name: clerk, namespace: shop", Status::Passed)]
    #[case("name: porter, namespace: shop}, {kind: ServiceAccount, name: clerk, namespace: shop", Status::Passed)]
    #[case("name: default, namespace: shop", Status::Passed)]
    #[case("name: scraper, namespace: monitoring", Status::Passed)]
    fn a_subject_of_the_stack_must_exist(#[case] subject: &str, #[case] expected: Status) {
        let fixture =
            StackFixture::sound().granted("").with("name: clerk, namespace: shop}]", &format!("{subject}}}]"));
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }
}
