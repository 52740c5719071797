use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding},
};

pub const CHECK: Check = Check {
    id: "upgrade/rollout-on-rwo",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A rolling update needs a ReadWriteOnce volume that the old pod still holds",
    cause: "The new pod starts before the old one ends. On another node it waits with \"Multi-Attach error\", and \
            the rollout never finishes.",
    remediation: "set `strategy: {type: Recreate}`, or use a StatefulSet",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads().filter(|workload| workload.object.is("Deployment")) {
        let (object, spec) = (workload.object, workload.spec());
        let is_exclusive = |name: &Field<'_>| {
            let claim = facts.world.find("PersistentVolumeClaim", object.namespace(), name.text());
            claim.is_some_and(|claim| {
                claim.at("/spec/accessModes").strings().all(|mode| mode.starts_with("ReadWriteOnce"))
            })
        };
        let Some(claim) =
            spec.get("volumes").items().map(|volume| volume.at("/persistentVolumeClaim/claimName")).find(is_exclusive)
        else {
            continue;
        };
        out.judged();
        let (strategy, replicas) = (object.at("/spec/strategy"), object.at("/spec/replicas").int().unwrap_or(1));
        let unavailable = strategy.at("/rollingUpdate/maxUnavailable");
        let old_goes_first = strategy.get("type").text() == "Recreate"
            || unavailable.int().is_some_and(|pods| pods >= replicas)
            || unavailable.text() == "100%"
            || (replicas == 1 && strategy.at("/rollingUpdate/maxSurge").int() == Some(0));
        let stays_on_node = spec.get("nodeName").exists()
            || spec.get("nodeSelector").get("kubernetes.io/hostname").exists()
            || spec.at("/affinity/podAffinity").exists();
        if replicas > 0 && !old_goes_first && !stays_on_node {
            let finding =
                Finding::warning(format!("a rollout of {} hangs if the new pod lands on another node", object.id()));
            out.report(finding.at(&claim).label("ReadWriteOnce, and held by the old pod"));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("ReadWriteOnce", "", Status::Warned)]
    #[case("ReadWriteOnce", "strategy: {type: Recreate}", Status::Passed)]
    #[case("ReadWriteOnce", "strategy: {rollingUpdate: {maxUnavailable: 1}}", Status::Passed)]
    #[case("ReadWriteMany", "", Status::NotApplicable)]
    fn the_old_pod_must_go_first(#[case] mode: &str, #[case] spec: &str, #[case] expected: Status) {
        let workload = fixtures::deployment("web", spec, "")
            .replace("containers:", "volumes: [{persistentVolumeClaim: {claimName: web}}], containers:");
        let claim = fixtures::named("v1", "PersistentVolumeClaim", &format!("spec: {{accessModes: [{mode}]}}"));
        assert_eq!(CHECK.status(&fixtures::linted(&(workload + &claim))), expected);
    }
}
