use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Finding, Symptom,
        rbac::{self, Request},
    },
};

pub const CHECK: Check = Check {
    id: "rbac/aggregated-rules-lost",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An aggregated ClusterRole has rules of its own",
    cause: "Kubernetes replaces the rules of a role that has an `aggregationRule` with those of the roles it selects. \
            Its own are accepted, and are gone a moment later.",
    remediation: "move the rules into a ClusterRole of their own, with the label that the `aggregationRule` selects",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for role in facts.stack.of_kind("ClusterRole").filter(|role| rbac::is_aggregated(role)) {
        out.judged();
        let kept = rbac::rules_of(facts.world, role);
        let Some((lost, rule)) = role.at("/rules").items().find_map(|rule| Some((first_lost(&rule, &kept)?, rule)))
        else {
            continue;
        };
        let finding = Finding::error(format!("{} loses its own rules to aggregation, such as {lost}", role.id()));
        out.report(finding.at(&rule).label("overwritten").explains(Symptom::Changed(role.id().clone())));
    }
}

fn first_lost(rule: &Field<'_>, kept: &[Field<'_>]) -> Option<String> {
    for group in rule.get("apiGroups").strings() {
        for resource in rule.get("resources").strings() {
            let is_kept = |verb: &&str| kept.iter().any(|rule| Request::new(verb, group, resource).is_covered_by(rule));
            if let Some(verb) = rule.get("verbs").strings().find(|verb| !is_kept(verb)) {
                return Some(format!("`{verb}` on {resource}"));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("get, delete", Status::Failed)]
    #[case("get", Status::Passed)]
    fn only_what_no_part_grants_is_lost(#[case] verbs: &str, #[case] expected: Status) {
        let fixture =
            StackFixture::sound().granted("{apiGroups: [''], resources: [pods], verbs: [get]}").plus(&format!(
                "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: sum}},
              aggregationRule: {{clusterRoleSelectors: [{{}}]}},
              rules: [{{apiGroups: [''], resources: [pods], verbs: [{verbs}]}}]}}"
            ));
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }
}
