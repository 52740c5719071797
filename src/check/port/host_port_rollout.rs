use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Object},
};

pub const CHECK: Check = Check {
    id: "port/host-port-rollout",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A workload holds a port of its node, and starts each new pod before it stops the old one",
    cause: "The new pod cannot be scheduled where the old one still holds the port. With no other node free it stays \
            pending, and the rollout never ends. A Deployment of up to three replicas rolls that way by default.",
    remediation: "set `maxUnavailable: 1` and `maxSurge: 0`, or give a Deployment the strategy Recreate",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.stack.workloads() {
        let key = if workload.spec().get("hostNetwork").bool() == Some(true) { "containerPort" } else { "hostPort" };
        let held = workload.ports().map(|entry| entry.get(key)).find(|port| port.int().is_some_and(|port| port > 0));
        let Some(port) = held else { continue };
        out.judged();
        if surges_first(workload.object) {
            let (id, number) = (workload.object.id(), port.value);
            let message =
                format!("a rollout of {id} waits for a second node, since the old pod holds host port {number}");
            out.report(Finding::warning(message).at(&port).label("one pod a node can have this"));
        }
    }
}

fn surges_first(object: &Object) -> bool {
    if object.is("DaemonSet") {
        let strategy = object.at("/spec/updateStrategy");
        let surge = share(&strategy.at("/rollingUpdate/maxSurge"), 100);
        return strategy.get("type").text() != "OnDelete" && surge.is_some_and(|surge| surge > 0);
    }
    let strategy = object.at("/spec/strategy");
    let replicas = object.at("/spec/replicas").int().unwrap_or(1);
    let by_default = if object.api_version().starts_with("extensions/") { 1 } else { replicas / 4 };
    object.is("Deployment")
        && strategy.get("type").text() != "Recreate"
        && share(&strategy.at("/rollingUpdate/maxUnavailable"), replicas).unwrap_or(by_default) == 0
        // With neither allowed, Kubernetes lets one pod be unavailable.
        && share(&strategy.at("/rollingUpdate/maxSurge"), 100) != Some(0)
}

/// A number of pods, or a percentage of `total` rounded down.
fn share(field: &Field<'_>, total: i64) -> Option<i64> {
    field.int().or_else(|| Some(field.text().strip_suffix('%')?.parse::<i64>().ok()?.saturating_mul(total) / 100))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("Deployment", "replicas: 3", Status::Warned)]
    #[case("Deployment", "strategy: {rollingUpdate: {maxUnavailable: 50%}}", Status::Warned)]
    #[case("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}}", Status::Warned)]
    #[case("Deployment", "replicas: 4", Status::Passed)]
    #[case("Deployment", "strategy: {rollingUpdate: {maxUnavailable: 1}}", Status::Passed)]
    #[case("Deployment", "strategy: {rollingUpdate: {maxSurge: 0}}", Status::Passed)]
    #[case("Deployment", "strategy: {type: Recreate}", Status::Passed)]
    #[case("DaemonSet", "minReadySeconds: 1", Status::Passed)]
    #[case("StatefulSet", "replicas: 1", Status::Passed)]
    fn the_old_pod_must_go_first(#[case] kind: &str, #[case] spec: &str, #[case] expected: Status) {
        let fixture = StackFixture::sound().with("Deployment", kind).with("replicas: 1", spec);
        assert_eq!(CHECK.status(&fixture.with("name: https,", "hostPort: 8443,").linted()), expected);
    }
}
