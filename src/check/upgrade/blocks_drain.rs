use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Key, Object, Workload, selector},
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

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for budget in facts.stack.of_kind("PodDisruptionBudget").filter(|budget| budget.at("/spec/selector").exists()) {
        let near = ["Deployment", "StatefulSet"]
            .into_iter()
            .flat_map(|kind| facts.stack.with(Key::InNamespace { kind, namespace: budget.namespace() }));
        let is_selected =
            |workload: &Workload<'_>| selector::matches(budget.at("/spec/selector").value, workload.pod_labels().value);
        let selected: Vec<_> =
            near.filter_map(Workload::of).filter(is_selected).map(|workload| workload.object).collect();
        let pods: i64 = selected.iter().map(|workload| replicas(facts, workload)).sum();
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

/// At the least.
fn replicas(facts: &Facts<'_>, workload: &Object) -> i64 {
    let mut scalers =
        facts.stack.with(Key::InNamespace { kind: "HorizontalPodAutoscaler", namespace: workload.namespace() });
    let scaler = scalers.find(|scaler| scaler.at("/spec/scaleTargetRef/name").text() == workload.name());
    scaler.map_or(workload.at("/spec/replicas"), |scaler| scaler.at("/spec/minReplicas")).int().unwrap_or(1)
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
}
