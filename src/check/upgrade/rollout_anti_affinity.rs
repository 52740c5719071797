use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, selector},
};

pub const CHECK: Check = Check {
    id: "upgrade/rollout-anti-affinity",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A Deployment allows one pod a node, and starts each new pod before it stops an old one",
    cause: "On a cluster with as many nodes as replicas the new pod stays pending, and the rollout never ends. Most \
            clusters have three nodes, so two replicas do not count, and one only in an upgrade.",
    remediation: "set `maxUnavailable: 1`, or make the anti-affinity a preferred one",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads().filter(|workload| workload.object.is("Deployment")) {
        let repels_itself = |term: &Field<'_>| {
            term.get("topologyKey").text() == "kubernetes.io/hostname"
                && term.get("labelSelector").exists()
                && !term.get("matchLabelKeys").exists()
                && term.get("namespaces").strings().all(|name| name == workload.object.namespace())
                && selector::matches(term.get("labelSelector").value, workload.pod_labels().value)
        };
        let terms = workload.spec().at("/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution");
        let Some(term) = terms.items().find(repels_itself) else { continue };
        out.judged();
        let (id, replicas) = (workload.object.id(), workload.object.at("/spec/replicas").int().unwrap_or(1));
        let is_upgraded = facts.previous.iter().any(|stage| stage.objects.contains(id));
        if workload.surges_first() && (replicas > 2 || (replicas == 1 && is_upgraded)) {
            let finding = Finding::warning(format!("a rollout of {id} hangs with fewer than {} nodes", replicas + 1));
            out.report(finding.at(&term.get("topologyKey")).label("no node may have an old pod and a new one"));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("web", "replicas: 3", false, Status::Warned)]
    #[case("web", "replicas: 1", true, Status::Warned)]
    #[case("web", "replicas: 2", true, Status::Passed)]
    #[case("web", "replicas: 1", false, Status::Passed)]
    #[case("web", "replicas: 3, strategy: {rollingUpdate: {maxUnavailable: 1}}", true, Status::Passed)]
    #[case("other", "replicas: 3", true, Status::NotApplicable)]
    fn an_old_pod_must_make_room(
        #[case] app: &str,
        #[case] spec: &str,
        #[case] upgrades: bool,
        #[case] expected: Status,
    ) {
        let affinity = format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution:
               [{{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: {app}}}}}}}]}}}}, containers:"
        );
        let stack = fixtures::deployment("web", spec, "").replace("containers:", &affinity);
        let mut evidence = fixtures::linted(&stack);
        evidence.previous.extend(upgrades.then(|| fixtures::stage(&stack)));
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
