use super::{
    WebhookBackend,
    backend::{blame, leave_to_pods},
};
use crate::{
    check::{Check, Facts, Outcome, pods},
    model::{Depth, Field, Severity, Symptom, Workload, listener::Listener, wiring},
};

pub const CHECK: Check = Check {
    id: "webhook/target-port",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The Service of a webhook or aggregated API sends to a port that the server does not have",
    cause: "The server was moved to another port and the Service's `targetPort` stayed behind, or the other way \
            round. The pods are ready, and every call ends in \"connection refused\".",
    remediation: "name the container's port, and use that name as the Service's `targetPort`",
    rule,
};

/// Where the most common webhook library listens unless it is told otherwise, declared or not.
const CUSTOMARY_PORT: i64 = 9443;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for callee in WebhookBackend::unproven(facts, out) {
        let Some(backend) = callee.backend() else { continue };
        let target = wiring::target(&backend.port);
        if backend.workloads.iter().any(|w| pods::has_port(facts, w.object.id(), wiring::port_number(w, &target))) {
            continue;
        }
        let mismatches: Option<Vec<_>> = backend.workloads.iter().map(|w| Some((mismatch(w, &target)?, w))).collect();
        let first = mismatches.into_iter().flatten().min_by_key(|(_, workload)| workload.object.id());
        let Some(((severity, instead), workload)) = first else { continue };
        if target.int().is_some() && workload.ports().next().is_none() && Listener::all(workload).is_empty() {
            leave_to_pods(facts, out, format!("{} declares no ports, and chooses them", workload.object.id()));
            continue;
        }
        let (service, server) = (backend.service.id(), workload.object.id());
        let message =
            format!("{service} sends calls for {} to port {}, but {server} {instead}", callee.callers(), target.value);
        let mut finding = callee.fault(message).at(&target).label("not a port of the server").related(server);
        finding.severity = finding.severity.min(severity);
        out.report(blame(finding.explains(Symptom::Unreachable(service.clone())), facts, &callee.hooks, &[]));
    }
}

/// How sure it is that the workload does not serve the target, and what it does instead.
fn mismatch(workload: &Workload<'_>, target: &Field<'_>) -> Option<(Severity, String)> {
    let Some(number) = wiring::port_number(workload, target) else {
        return Some((Severity::Error, "has no port of that name".into()));
    };
    let listeners = Listener::all(workload);
    if listeners.iter().any(|listener| listener.port == number) {
        return None;
    }
    let declares = |container: &Field<'_>| container.get("ports").items().any(|p| p.value["containerPort"] == number);
    let is_declared = workload.containers().any(|container| declares(&container));
    let is_for_hooks = |listener: &&Listener<'_>| {
        // A proxy's `--secure-listen-address` guards metrics, whereas `--secure-port` is an API server's own.
        listener.flag.has_any(&["webhook", "admission"]) || listener.flag.words == ["secure", "port"]
    };
    let mut told = listeners.iter().filter(is_for_hooks).filter(|l| !l.flag.has_any(&["metrics", "health", "probe"]));
    if let Some(listener) = told.find(|listener| !is_declared || declares(&listener.container)) {
        return Some((Severity::Error, format!("is told to listen on {}", listener.port)));
    }
    let declared: Vec<_> = workload.ports().map(|port| port.get("containerPort").value.to_string()).collect();
    match declared.as_slice() {
        _ if is_declared => None,
        [] => Some((Severity::Warning, "neither declares it nor is told to listen on it".into())),
        ports => {
            let severity = if number == CUSTOMARY_PORT { Severity::Warning } else { Severity::Error };
            Some((severity, format!("declares only {}", ports.join(", "))))
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case::stale_number("targetPort: 8443", "targetPort: 443", Status::Failed)]
    #[case::no_target(", targetPort: 8443", "", Status::Failed)]
    #[case::unknown_name("targetPort: 8443", "targetPort: webhook", Status::Failed)]
    #[case::moved_by_a_variable("args: []", "env: [{name: WEBHOOK_PORT, value: '10250'}]", Status::Failed)]
    #[case::customary("targetPort: 8443", "targetPort: 9443", Status::Warned)]
    #[case::nothing_declared("[{name: https, containerPort: 8443}]", "[]", Status::NotChecked)]
    #[case::known_name("targetPort: 8443", "targetPort: https", Status::Passed)]
    #[case::other_listener("args: []", "args: [--metrics-addr=:8080]", Status::Passed)]
    fn the_target_is_held_against_the_server(#[case] old: &str, #[case] new: &str, #[case] expected: Status) {
        assert_eq!(CHECK.status(&StackFixture::sound().with(old, new).linted()), expected);
    }

    #[test]
    fn an_option_makes_up_for_a_declaration() {
        let fixture = StackFixture::sound().with("targetPort: 8443", "targetPort: 7443");
        assert_eq!(CHECK.status(&fixture.with("args: []", "args: [--port, '7443']").linted()), Status::Passed);
    }
}
