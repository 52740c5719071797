use super::WebhookBackend;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, webhook::Webhook, wiring},
};

pub const CHECK: Check = Check {
    id: "webhook/no-readiness-probe",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The server of a webhook or aggregated API has no readiness probe",
    cause: "Its pod counts as ready as soon as the process starts. Calls reach it before it listens, so requests fail \
            now and then during every install and rollout, and waiting for the workload does not help.",
    remediation: "add a `readinessProbe` that passes only once the server listens",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut reported = Vec::new();
    for callee in WebhookBackend::all(facts) {
        let Some(backend) = callee.backend() else { continue };
        if !callee.hooks.iter().any(Webhook::fails_closed) {
            continue;
        }
        for workload in backend.workloads.iter().filter(|workload| facts.stack.contains(workload.object.id())) {
            out.judged();
            let port = wiring::port_number(workload, &wiring::target(&backend.port));
            let serves = |c: &Field<'_>| c.get("ports").items().any(|entry| entry.get("containerPort").int() == port);
            let servers: Vec<_> = match workload.containers().find(serves) {
                Some(server) => vec![server],
                None => workload.containers().collect(),
            };
            let is_probed = |c: &Field<'_>| c.get("readinessProbe").or(c.get("startupProbe")).exists();
            let id = workload.object.id();
            if let Some(server) = servers.first().filter(|_| !servers.iter().any(is_probed) && !reported.contains(&id))
            {
                reported.push(id);
                let message = format!("{id} serves {} and has no readinessProbe", callee.callers());
                let finding = Finding::warning(message).at(&server.get("name")).label("no readinessProbe");
                out.report(finding.related(callee.first().owner.id()).related(&callee.service));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[test]
    fn the_probe_of_a_sidecar_does_not_count() {
        let fixture =
            StackFixture::sound().with("          readinessProbe", "        - name: proxy\n          readinessProbe");
        assert_eq!(CHECK.fires(&fixture.linted()).object.unwrap().name, "guard");
    }

    #[test]
    fn a_probed_server_passes() {
        assert_eq!(CHECK.status(&StackFixture::sound().linted()), Status::Passed);
    }
}
