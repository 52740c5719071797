use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Workload, listener::Listener, routes, wiring},
};

pub const CHECK: Check = Check {
    id: "port/selects-neighbour",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A Service also selects another workload's pods, which do not have its port",
    cause: "With a target port given by number, every pod that has the labels becomes an endpoint. The connections \
            that go to the neighbour are refused.",
    remediation: "add a label that tells the workloads apart, such as `app.kubernetes.io/component`, to the pods and the selector",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    // A headless Service may be there for its DNS names alone.
    for service in facts.stack.of_kind("Service").filter(|service| service.at("/spec/clusterIP").text() != "None") {
        let mut selected = wiring::selected(facts.stack, service).unwrap_or_default();
        selected.retain(|workload| !workload.object.is("Job") && !workload.object.is_helm_hook());
        selected.sort_by_key(|workload| workload.object.id());
        if selected.len() < 2 {
            continue;
        }
        out.judged();
        let stray =
            service.at("/spec/ports").items().filter_map(|entry| wiring::target(&entry).int()).find_map(|port| {
                let (with, without): (Vec<_>, Vec<_>) = selected.iter().partition(|workload| has(workload, port));
                Some((port, *with.first()?, *without.first()?))
            });
        let Some((port, meant, other)) = stray else { continue };
        let message = format!(
            "{} also selects the pods of {}, which do not have the port {port}",
            service.id(),
            other.object.id()
        );
        let finding = Finding::warning(message)
            .at(&service.at("/spec/selector"))
            .label(format!("matches more than {}", meant.object.id()));
        out.report(finding.related(other.object.id()).related(meant.object.id()));
    }
}

fn has(workload: &Workload<'_>, port: i64) -> bool {
    workload.ports().any(|entry| entry.get("containerPort").int() == Some(port))
        || workload
            .containers()
            .flat_map(|container| routes::probed(&container))
            .any(|probed| probed.int() == Some(port))
        || Listener::all(workload).iter().any(|listener| listener.port == port)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("8080", 9000, Status::Warned)]
    #[case("8080", 8080, Status::Passed)]
    #[case("http", 9000, Status::Passed)]
    fn a_named_port_leaves_the_neighbour_out(
        #[case] target: &str,
        #[case] of_neighbour: u16,
        #[case] expected: Status,
    ) {
        let stack = fixtures::deployment("web", "", "ports: [{name: http, containerPort: 8080}]")
            + &fixtures::deployment("worker", "", &format!("ports: [{{containerPort: {of_neighbour}}}]"))
            + &fixtures::named(
                "v1",
                "Service",
                &format!("spec: {{selector: {{part: shop}}, ports: [{{port: 80, targetPort: {target}}}]}}"),
            );
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }
}
