use std::collections::HashMap;

use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Object, wiring},
};

pub const CHECK: Check = Check {
    id: "upgrade/blocks-drain",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A PodDisruptionBudget allows no eviction",
    cause: "It wants as many pods as there are; a percentage is rounded up. `kubectl drain` and every upgrade of the \
            nodes then wait for ever.",
    remediation: "use `maxUnavailable: 1`, or ship the budget only with more replicas",
    rule,
};

const KINDS: [&str; 2] = ["Deployment", "StatefulSet"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let scalers: HashMap<_, _> = facts.stack.of_kind("HorizontalPodAutoscaler").map(|it| (target_of(it), it)).collect();
    // At the least.
    let replicas = |workload: &Object| {
        let scaler = scalers.get(&(workload.namespace(), &*workload.id().kind, workload.name()));
        scaler.map_or(workload.at("/spec/replicas"), |scaler| scaler.at("/spec/minReplicas")).int().unwrap_or(1)
    };
    for budget in facts.stack.of_kind("PodDisruptionBudget").filter(|budget| budget.at("/spec/selector").exists()) {
        let matching = wiring::matching(facts.stack, budget.at("/spec/selector")).map(|workload| workload.object);
        let selected: Vec<_> = matching.filter(|it| KINDS.iter().any(|kind| it.is(kind))).collect();
        let pods: i64 = selected.iter().map(|workload| replicas(workload)).sum();
        let Some(first) = selected.iter().min_by_key(|workload| workload.id()).filter(|_| pods > 0) else { continue };
        out.judged();
        let (least, most) = (budget.at("/spec/minAvailable"), budget.at("/spec/maxUnavailable"));
        if scaled(&least, pods).map(|least| pods - least).or(scaled(&most, pods)).is_some_and(|spare| spare <= 0) {
            let finding = Finding::warning(format!(
                "{} allows no eviction, so the node of a pod of {} cannot be drained",
                budget.id(),
                first.id()
            ));
            out.report(finding.at(&least.or(most)).label(format!("the replicas are {pods}")).related(first.id()));
        }
    }
}

/// The namespace, kind and name of what an autoscaler scales.
fn target_of(scaler: &Object) -> (&str, &str, &str) {
    let target = scaler.at("/spec/scaleTargetRef");
    (scaler.namespace(), target.get("kind").text(), target.get("name").text())
}

fn scaled(field: &Field<'_>, pods: i64) -> Option<i64> {
    field.int().or_else(|| {
        Some((field.text().strip_suffix('%')?.parse::<i64>().ok()?.saturating_mul(pods).saturating_add(99)) / 100)
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case(1, "minAvailable: 75%", Status::Warned)]
    #[case(3, "maxUnavailable: 0", Status::Warned)]
    #[case(2, "minAvailable: 1", Status::Passed)]
    #[case(1, "maxUnavailable: 10%", Status::Passed)]
    #[case(0, "minAvailable: 1", Status::NotApplicable)]
    fn one_pod_must_be_spare(#[case] replicas: u8, #[case] limit: &str, #[case] expected: Status) {
        let budget = fixtures::named(
            "policy/v1",
            "PodDisruptionBudget",
            &format!("spec: {{selector: {{matchLabels: {{app: web}}}}, {limit}}}"),
        );
        assert_eq!(
            CHECK.status(&fixtures::linted(
                &(fixtures::deployment("web", &format!("replicas: {replicas}"), "") + &budget)
            )),
            expected
        );
    }

    #[rstest]
    #[case("Deployment", Status::Warned)]
    #[case("StatefulSet", Status::Passed)]
    fn only_its_own_autoscaler_takes_a_workload_down(#[case] kind: &str, #[case] expected: Status) {
        let budget = fixtures::named("policy/v1", "PodDisruptionBudget", "spec: {selector: {}, minAvailable: 1}");
        let spec = format!("spec: {{minReplicas: 1, scaleTargetRef: {{kind: {kind}, name: web}}}}");
        let scaler = fixtures::named("autoscaling/v2", "HorizontalPodAutoscaler", &spec);
        let stack = fixtures::deployment("web", "replicas: 3", "") + &budget + &scaler;
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }
}
