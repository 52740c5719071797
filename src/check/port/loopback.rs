use crate::{
    check::{
        Check, Facts, Outcome,
        pods::{self, Listening, Running},
        webhook,
    },
    model::{
        Depth, Finding, ObjectId, exposure,
        listener::{Listener, Reach},
        routes,
    },
};

pub const CHECK: Check = Check {
    id: "port/loopback",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A container listens on loopback, where its Service or probe cannot reach it",
    cause: "Services and probes connect to the pod's address. A listener on 127.0.0.1 is often what is left when a \
            proxy sidecar is taken out. `kubectl port-forward` still reaches it, which hides the fault.",
    remediation: "listen on all addresses, as in `:8080`, or point the Service at the proxy in front of it",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    pods::running(facts).for_each(|running| observe(facts, &running, out));
    for workload in facts.workloads() {
        let (id, listeners) = (workload.object.id(), Listener::all(&workload));
        if !listeners.is_empty() {
            out.judged();
        }
        for listener in listeners.iter().filter(|listener| listener.reach == Reach::Loopback) {
            let port = listener.port;
            if port.try_into().is_ok_and(|port| pods::listening(facts, id, port, false).is_some()) {
                continue;
            }
            let mut neighbours = workload.containers().filter(|other| other.pointer != listener.container.pointer);
            // Then the option names a peer in the same pod, or a proxy holds the port on the pod's address.
            if neighbours.any(|other| routes::declaration(&other, port).is_some())
                || listeners.iter().any(|other| other.port == port && other.reach != Reach::Loopback)
            {
                continue;
            }
            let route = facts.routes_to(&workload).into_iter().filter(|r| r.leads_to(port)).min_by_key(|r| !r.is_hook);
            let is_probed = routes::is_probed(&workload, &listener.container, port);
            let service = route.as_ref().map(|route| (route.service(), route.is_hook));
            if let Some(finding) = out_of_reach(id, port, service, is_probed) {
                out.report(finding.at(&listener.host));
            }
        }
    }
}

/// `service` also says whether the API server calls a hook through it. `None` if nothing tries to reach the port.
fn out_of_reach(id: &ObjectId, port: i64, service: Option<(&ObjectId, bool)>, is_probed: bool) -> Option<Finding> {
    let caller = service.map(|(service, _)| service.to_string()).or(is_probed.then(|| "its probe".into()))?;
    // Whether anything ever uses a plain Service cannot be told.
    let is_needed = is_probed || service.is_some_and(|(_, is_hook)| is_hook);
    let message = format!("{id} listens on port {port} of loopback only, where {caller} cannot reach it");
    let mut finding = Finding::error_if(is_needed, message);
    finding.related.extend(service.map(|(service, _)| service.clone()));
    Some(finding.label("only reachable from inside the pod").key(port))
}

fn observe(facts: &Facts<'_>, running: &Running<'_>, out: &mut Outcome) {
    let exposed = exposure::of(facts.world, &running.pod);
    for port in running.view.sockets.iter().flatten().filter(|socket| !socket.udp).map(|socket| socket.port) {
        out.judged();
        if running.listening(port, false) != Some(Listening::Loopback) {
            continue;
        }
        let entries =
            exposed.iter().filter(|exposed| exposed.port == port && !exposed.udp).map(|exposed| &exposed.entry);
        let way =
            entries.map(|entry| (entry.object.id(), pods::hooks_behind(facts, entry))).max_by_key(|way| way.1.len());
        let (workload, port) = (&running.workload, i64::from(port));
        let mut troubled = workload.containers().filter(|container| running.is_troubled(container.get("name").text()));
        let is_probed = troubled.any(|container| routes::is_probed(workload, &container, port));
        let service = way.as_ref().map(|(service, hooks)| (*service, !hooks.is_empty()));
        let Some(finding) = out_of_reach(running.id(), port, service, is_probed) else { continue };
        let told = Listener::all(workload).into_iter().find(|listener| listener.port == port).map(|told| told.host);
        let declared = || workload.containers().find_map(|container| routes::declaration(&container, port));
        let place = told.or_else(declared).unwrap_or_else(|| workload.object.at("/metadata/name"));
        let finding = finding.at(&place).observed(running.sockets());
        let finding = if is_probed { running.brings_down(facts, finding) } else { finding };
        out.report(webhook::blame(finding, facts, &way.map(|way| way.1).unwrap_or_default(), &[]));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
        stack_fixture::StackFixture,
    };

    #[rstest]
    #[case::unsuspected("[]", "127.0.0.1:9443", Status::Failed)]
    #[case::confirmed("[--bind-address=127.0.0.1]", "[::1]:9443", Status::Failed)]
    #[case::refuted("[--bind-address=127.0.0.1]", "0.0.0.0:9443", Status::Passed)]
    fn the_sockets_have_the_last_word(#[case] args: &str, #[case] socket: &str, #[case] expected: Status) {
        let fixture = PodFixture::new(&STACK.replace("name: main", &format!("name: main\n          args: {args}")))
            .listening(&[socket]);
        assert_eq!(CHECK.status(&fixture), expected);
        assert!(CHECK.findings(&fixture).len() <= 1);
    }

    #[rstest]
    #[case::webhook("args: [--bind-address=127.0.0.1, --secure-port=8443]", Status::Failed)]
    #[case::plain_service("env: [{name: METRICS_ADDR, value: 'localhost:9090'}]", Status::Warned)]
    #[case::not_exposed("args: [--metrics-addr=127.0.0.1:8080]", Status::Passed)]
    #[case::everywhere("args: [--metrics-addr=0.0.0.0:9090]", Status::Passed)]
    fn what_is_exposed_must_listen_outside(#[case] args: &str, #[case] expected: Status) {
        let fixture = StackFixture::sound().with("args: []", args).with("[{port: 443", "[{port: 9090}, {port: 443");
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }
}
