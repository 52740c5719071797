use crate::{
    check::{Check, Facts, Outcome},
    evidence::chart::Move,
    model::{Depth, Finding, Object},
};

pub const CHECK: Check = Check {
    id: "install/second-release",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An application's chart cannot be installed in a second namespace",
    cause: "Its ClusterRole or binding is named after the release alone, so Helm refuses the same release elsewhere: \
            it \"exists and cannot be imported\". A chart with CRDs, webhooks, a DaemonSet or rights in all \
            namespaces is taken to be meant once for a cluster.",
    remediation: "add `.Release.Namespace` to the names of cluster-scoped objects",
    rule,
};

/// What an application reads to learn where it runs, or who calls it.
const OF_CLUSTER: [&str; 6] =
    ["nodes", "namespaces", "persistentvolumes", "storageclasses", "subjectaccessreviews", "tokenreviews"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (stage, chart) in facts.stages.iter().filter_map(|stage| Some((stage, stage.chart.as_ref()?))) {
        let (Some(renamed), Some(moved)) = (chart.variant(Move::OtherName), chart.variant(Move::OtherNamespace)) else {
            continue;
        };
        let shared: Vec<_> =
            stage.objects.iter().filter(|o| o.namespace().is_empty() && !o.is_passing_hook()).collect();
        let is_modest = |object: &&Object| match object.id().kind.as_str() {
            "ClusterRole" => object
                .at("/rules")
                .items()
                .all(|rule| rule.get("resources").strings().all(|one| OF_CLUSTER.contains(&one))),
            "ClusterRoleBinding" => {
                let role = object.at("/roleRef/name").text();
                role == "system:auth-delegator" || stage.objects.find("ClusterRole", "", role).is_some()
            }
            _ => false,
        };
        if shared.is_empty() || !shared.iter().all(is_modest) || stage.objects.of_kind("DaemonSet").next().is_some() {
            continue;
        }
        out.judged();
        for object in shared.iter().filter(|o| renamed.dropped.contains(o.id()) && !moved.dropped.contains(o.id())) {
            let message = format!("the same release in a second namespace is refused for {}", object.id());
            out.report(Finding::warning(message).on(object).label("the same in every namespace").alike_in(&stage.name));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::moved::sample::moved, *};
    use crate::check::Status;

    #[rstest]
    #[case("nodes", "shop", Status::Warned)]
    #[case("nodes", "shop-other", Status::Passed)]
    #[case("deployments", "shop", Status::NotApplicable)]
    fn an_operator_is_meant_once(#[case] resource: &str, #[case] elsewhere: &str, #[case] expected: Status) {
        let role = |name: &str| {
            format!(
                "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}}}, rules: [{{resources: [{resource}]}}]}}"
            )
        };
        let mut evidence = moved(Move::OtherName, &role("shop"), &role("prod"));
        let other = moved(Move::OtherNamespace, &role("shop"), &role(elsewhere)).stages.remove(0).chart.unwrap();
        evidence.stages[0].chart.as_mut().unwrap().variants.extend(other.variants);
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
