use super::second_install::Occurrence;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase, Symptom, rbac},
};

pub const CHECK: Check = Check {
    id: "idempotency/aggregated-rules",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "Each install blanks the rules of an aggregated ClusterRole",
    cause: "The role ships `rules: []`, and Kubernetes fills that list in. Installing again empties it, so whoever \
            holds the role is refused until it is refilled, and server-side apply without force stops at a conflict.",
    remediation: "remove the `rules` key from the aggregated role",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for role in facts.stack.of_kind("ClusterRole").filter(|role| rbac::is_aggregated(role)) {
        out.judged();
        let rules = role.at("/rules");
        if !rules.value.as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        let finding = Finding::warning(format!("a second install blanks the aggregated rules of {}", role.name()));
        let finding = finding.at(&rules).label("Kubernetes fills this in").phase(Phase::Reinstall);
        out.report(match facts.occurrence(role.id(), "rules") {
            Occurrence::Untouched => continue,
            Occurrence::Unknown => finding.explains(Symptom::Changed(role.id().clone())),
            Occurrence::Overwritten(words) => finding.observed(words).explains(Symptom::Changed(role.id().clone())),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, fixtures};

    const ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: all}\n\
                        aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: all}}]}\n";

    #[test]
    fn an_empty_list_is_reported_at_its_line() {
        assert_eq!(CHECK.fires(&fixtures::linted(&format!("{ROLE}rules: []"))).source.unwrap().line, 5);
    }

    #[test]
    fn a_role_without_the_key_passes() {
        assert_eq!(CHECK.status(&fixtures::linted(ROLE)), Status::Passed);
    }

    #[test]
    fn a_second_install_that_changed_nothing_clears_it() {
        assert_eq!(CHECK.status(&fixtures::installed(&format!("{ROLE}rules: []"))), Status::Passed);
    }
}
