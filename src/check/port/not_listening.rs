use crate::{
    check::{
        Check, Facts, Outcome,
        pods::{self, Listening, Running},
        webhook,
    },
    model::{
        Depth, Finding, Phase, Symptom,
        exposure::{self, Exposure},
        routes, wiring,
    },
};

pub const CHECK: Check = Check {
    id: "port/not-listening",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A Service or probe points at a port on which the pod does not listen",
    cause: "The sockets of the running pod show it, whatever the manifests declare. It is an error for a probe or a \
            webhook. For another Service it is a warning, since some servers open a port only once they are configured. \
            A Service that a controller made is reported only if none of its ports is open.",
    remediation: "point it at a port that the pod listens on, or make the program listen there",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for running in pods::running(facts) {
        if running.view.sockets.is_none() && running.pod.object.has_condition("Ready") {
            out.not_checked(running.why_unseen());
        }
        services(facts, &running, out);
        probes(facts, &running, out);
    }
}

fn services(facts: &Facts<'_>, running: &Running<'_>, out: &mut Outcome) {
    // A Service does not send to a pod that is not ready.
    let all = exposure::of(facts.world, &running.pod);
    let listening = |exposed: &Exposure<'_>| pods::listening(facts, running.id(), exposed.port, exposed.udp);
    for exposed in all.iter().filter(|_| running.pod.object.has_condition("Ready")) {
        let is_spare = exposed.is_spare(facts.stack, &all, |other| listening(other) == Some(Listening::Open));
        let Some(listening) = listening(exposed) else { continue };
        out.judged();
        if listening != Listening::Closed {
            continue;
        }
        let (service, hooks) = (exposed.entry.object.id(), pods::hooks_behind(facts, &exposed.entry));
        let failure = hooks.iter().find_map(|hook| facts.probe.failure_of(hook));
        if is_spare && failure.is_none() {
            continue;
        }
        let message = format!("{service} sends to port {}, on which {} does not listen", exposed.port, running.id());
        let finding = Finding::error_if(failure.is_some(), message)
            .at(&wiring::target(&exposed.entry))
            .label("nothing listens here")
            .key(exposed.entry.get("port").value)
            .related(running.id())
            .observed(failure.map_or(running.sockets(), |words| format!("{words}; {}", running.sockets())))
            .symptom(Symptom::Unreachable(service.clone()));
        out.report(webhook::blame(finding, facts, &hooks, &[]));
    }
}

fn probes(facts: &Facts<'_>, running: &Running<'_>, out: &mut Outcome) {
    // A program that listens on nothing at all is stuck for another reason, which its log tells.
    let has_started = running.view.sockets.iter().flatten().any(|socket| !socket.udp);
    for container in running.workload.containers() {
        let name = container.get("name").text();
        for probe in routes::probed(&container) {
            let Some(port) = wiring::port_number(&running.workload, &probe).and_then(|port| port.try_into().ok())
            else {
                continue;
            };
            let Some(listening) = running.listening(port, false) else { continue };
            out.judged();
            if listening == Listening::Closed && has_started && running.is_troubled(name) {
                let id = running.id();
                let finding = Finding::error(format!(
                    "a probe of container {name} in {id} asks port {port}, where nothing listens"
                ))
                .at(&probe)
                .label("nothing listens here")
                .key(format!("{name}:{port}"))
                .observed(running.sockets())
                .symptom(Symptom::NotReady(id.clone()));
                return out.report(running.brings_down(facts, finding));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status, all, judge,
        pods::fixtures::{PodFixture, STACK},
    };

    fn stale(listening: &str) -> PodFixture {
        PodFixture::new(&STACK.replace("targetPort: 9443", "targetPort: 443")).listening(&[listening])
    }

    #[rstest]
    #[case::webhook(stale("0.0.0.0:9443").hook_fails("connection refused"), Status::Failed)]
    #[case::plain_service(stale("0.0.0.0:9443"), Status::Warned)]
    #[case::probe(PodFixture::new(STACK).listening(&["0.0.0.0:8443"]).waiting("NotReady", ""), Status::Failed)]
    #[case::still_starting(PodFixture::new(STACK).listening(&[]).waiting("NotReady", ""), Status::Passed)]
    #[case::listening(PodFixture::new(STACK).listening(&["[::]:9443"]), Status::Passed)]
    #[case::unseen(PodFixture::new(STACK), Status::NotChecked)]
    fn the_sockets_decide(#[case] fixture: PodFixture, #[case] status: Status) {
        assert_eq!(CHECK.status(&fixture), status);
    }

    #[rstest]
    #[case::confirmed("0.0.0.0:9443", "webhook/target-port")]
    #[case::refuted("0.0.0.0:443", "webhook/unreachable")]
    fn a_suspicion_and_its_observation_are_one_finding(#[case] socket: &str, #[case] check: &str) {
        let mut findings = judge(&stale(socket).hook_fails("connection refused"), &all()).findings;
        findings.retain(|finding| finding.observed.as_ref().is_some_and(|words| words.contains("connection refused")));
        assert_eq!(findings.iter().map(|finding| finding.check.as_str()).collect::<Vec<_>>(), [check]);
    }

    #[rstest]
    #[case::a_spare_port("[{port: 80, targetPort: 9443}, {port: 8112}]", Status::Passed)]
    #[case::no_open_port("[{port: 8112}]", Status::Warned)]
    fn a_controllers_service_needs_one_open_port(#[case] ports: &str, #[case] status: Status) {
        let service = format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: made}}, spec: {{selector: {{app: app}}, ports: {ports}}}}}"
        );
        assert_eq!(CHECK.status(&PodFixture::new(STACK).listening(&["[::]:9443"]).made(&service)), status);
    }
}
