use super::routes::{self, Routes};
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding, Severity,
        listener::{Listener, Reach},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "port/loopback",
    depth: Depth::Manifests,
    needs: None,
    summary: "A container listens on loopback, where its Service or probe cannot reach it",
    cause: "Services and probes connect to the pod's address. A listener on 127.0.0.1 is often what is left when a \
            proxy sidecar is taken out. `kubectl port-forward` still reaches it, which hides the fault.",
    cure: "listen on all addresses, as in `:8080`, or point the Service at the proxy in front of it",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let index = Routes::of(facts);
    for workload in facts.stack.workloads() {
        let (id, listeners) = (workload.object.id(), Listener::all(&workload));
        if !listeners.is_empty() {
            out.judged();
        }
        for listener in listeners.iter().filter(|listener| listener.reach == Reach::Loopback) {
            let port = listener.port;
            let mut neighbours = workload.containers().filter(|other| other.pointer != listener.container.pointer);
            // Then the option names a peer in the same pod, or a proxy holds the port on the pod's address.
            if neighbours.any(|other| routes::declaration(&other, port).is_some())
                || listeners.iter().any(|other| other.port == port && other.reach != Reach::Loopback)
            {
                continue;
            }
            let route = index.to(&workload).into_iter().filter(|r| r.leads_to(port)).min_by_key(|r| !r.is_hook);
            let probes = routes::probed(&listener.container);
            let is_probed = probes.iter().any(|probe| wiring::port_number(&workload, probe) == Some(port));
            let caller = match &route {
                Some(route) => route.service().to_string(),
                None if is_probed => "its probe".into(),
                None => continue,
            };
            // Whether anything ever uses a plain Service, the manifests cannot tell.
            let is_needed = is_probed || route.as_ref().is_some_and(|route| route.is_hook);
            let message = format!("{id} listens on port {port} of loopback only, where {caller} cannot reach it");
            let mut finding = Finding::new(if is_needed { Severity::Error } else { Severity::Warning }, message);
            finding.related.extend(route.map(|route| route.service().clone()));
            out.report(finding.at(&listener.host).label("only reachable from inside the pod").key(port));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, specimen::Specimen};

    #[rstest]
    #[case::webhook("args: [--bind-address=127.0.0.1, --secure-port=8443]", Status::Failed)]
    #[case::plain_service("env: [{name: METRICS_ADDR, value: 'localhost:9090'}]", Status::Warned)]
    #[case::not_exposed("args: [--metrics-addr=127.0.0.1:8080]", Status::Passed)]
    #[case::everywhere("args: [--metrics-addr=0.0.0.0:9090]", Status::Passed)]
    fn what_is_exposed_must_listen_outside(#[case] args: &str, #[case] expected: Status) {
        let specimen = Specimen::sound().with("args: []", args).with("[{port: 443", "[{port: 9090}, {port: 443");
        assert_eq!(CHECK.status(&specimen.linted()), expected);
    }
}
