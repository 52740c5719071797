use crate::{
    check::{Check, Facts, Outcome},
    evidence::install::NotReadyReason,
    model::{
        Depth, Field, Finding, Symptom,
        listener::{Listener, Reach},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "port/container-clash",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "Two containers of one pod want the same port",
    cause: "The containers of a pod share one network. The API server accepts the pod, and whichever starts second dies \
            with \"address already in use\".",
    remediation: "move one of the containers to another port",
    rule,
};

/// A container's hold on a port.
struct Claim<'a> {
    container: &'a str,
    port: (i64, &'a str),
    /// `None` if it is merely declared.
    reach: Option<Reach>,
    field: Field<'a>,
}

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads().filter(|workload| workload.containers().count() > 1) {
        out.judged();
        let id = workload.object.id();
        let claims: Vec<_> = workload.containers().flat_map(|container| claims(&container)).collect();
        for (index, claim) in claims.iter().enumerate() {
            let Some(rival) = claims[..index].iter().find(|earlier| clash(earlier, claim)) else { continue };
            let is_certain = claim.reach == Some(Reach::Everywhere) && rival.reach == Some(Reach::Everywhere);
            let (one, other, port) = (rival.container, claim.container, claim.port.0);
            let message =
                format!("containers {one} and {other} of {id} both want port {port}, and only one can have it");
            let mut unsettled = facts.unsettled();
            let is_failing = unsettled.any(|one| one.object == *id && one.kind == NotReadyReason::PodsFailing);
            let finding = Finding::error_if(is_certain, message).explains_if(is_failing, Symptom::NotReady(id.clone()));
            out.report(finding.at(&claim.field).label(format!("also a port of {one}")).key(port));
        }
    }
}

fn claims<'a>(container: &Field<'a>) -> Vec<Claim<'a>> {
    let claim = |port, reach, field| Claim { container: container.get("name").text(), port, reach, field };
    let told = Listener::of(container).into_iter().map(|l| claim((l.port, "TCP"), Some(l.reach), l.flag.field));
    let mut claims: Vec<_> = told.collect();
    for entry in container.get("ports").items() {
        let field = entry.get("containerPort");
        let port = field.int().map(|number| (number, wiring::protocol(&entry)));
        claims.extend(port.filter(|port| claims.iter().all(|c| c.port != *port)).map(|port| claim(port, None, field)));
    }
    claims
}

fn clash(one: &Claim<'_>, other: &Claim<'_>) -> bool {
    // A proxy on the pod's address may share its number with the server on loopback behind it.
    let is_open = |claim: &Claim<'_>| matches!(claim.reach, None | Some(Reach::Everywhere));
    one.container != other.container && one.port == other.port && is_open(one) && is_open(other)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case::both_told("args: [--listen=:8080]", Status::Failed)]
    #[case::both_declared("ports: [{containerPort: 8443}]", Status::Warned)]
    #[case::other_protocol("ports: [{containerPort: 8443, protocol: UDP}]", Status::Passed)]
    #[case::client("args: [--server-address=localhost:8080]", Status::Passed)]
    fn a_port_has_one_holder(#[case] sidecar: &str, #[case] expected: Status) {
        let fixture = StackFixture::sound().with("args: []", "args: [--metrics-port=8080]").with(
            "      containers:",
            &format!("      initContainers: [{{name: side, restartPolicy: Always, {sidecar}}}]\n      containers:"),
        );
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }
}
