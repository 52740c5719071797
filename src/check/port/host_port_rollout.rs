use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding},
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
    for workload in facts.workloads() {
        let key = if workload.is_on_host_network() { "containerPort" } else { "hostPort" };
        let held = workload.ports().map(|entry| entry.get(key)).find(|port| port.int().is_some_and(|port| port > 0));
        let Some(port) = held else { continue };
        out.judged();
        if workload.surges_first() {
            let (id, number) = (workload.object.id(), port.value);
            let message =
                format!("a rollout of {id} waits for a second node, since the old pod holds host port {number}");
            out.report(Finding::warning(message).at(&port).label("one pod a node can have this"));
        }
    }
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
