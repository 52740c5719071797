use super::WebhookBackend;
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding,
        network_policy::{Direction, Isolations, covers},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "webhook/network-policy",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A NetworkPolicy shuts the API server out of a webhook or aggregated API",
    cause: "The API server is not a pod, so no pod or namespace selector lets it in. Test clusters seldom enforce \
            policies. Where they are enforced, every call runs into its timeout.",
    remediation: "add an ingress rule for the server's container port with no `from`, or with the control plane's `ipBlock`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let isolations = Isolations::of(facts.world);
    for callee in WebhookBackend::all(facts) {
        let Some(backend) = callee.backend() else { continue };
        for workload in &backend.workloads {
            let Some(port) = wiring::port_number(workload, &wiring::target(&backend.port)) else { continue };
            let Some(isolation) = isolations.get(workload, Direction::Ingress) else { continue };
            out.judged();
            if isolation.allows(|peer| peer.get("ipBlock").exists(), |entry| covers(entry, workload, port)) {
                continue;
            }
            let (server, callers) = (workload.object.id(), callee.callers());
            let finding = Finding::warning(format!(
                "no NetworkPolicy lets the API server reach {server} on port {port}: where policies are enforced, \
                 calls for {callers} time out"
            ));
            let finding = match isolation.closest_among(facts.stack) {
                Some(policy) => finding.at(&isolation.rules(policy)).label("does not let the API server in"),
                None => finding.on(workload.object),
            };
            out.report(finding.key(format!("{server}:{port}")).related(server).related(callee.first().owner.id()));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case::deny_all("podSelector: {}", Status::Warned)]
    #[case::pods_only("ingress: [{from: [{namespaceSelector: {}}]}]", Status::Warned)]
    #[case::port_of_the_service("ingress: [{ports: [{port: 443}]}]", Status::Warned)]
    #[case::named_port("ingress: [{ports: [{port: https}]}]", Status::Passed)]
    #[case::range("ingress: [{ports: [{port: 8000, endPort: 9000}]}]", Status::Passed)]
    #[case::addresses("ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]", Status::Passed)]
    #[case::egress_only("policyTypes: [Egress]", Status::NotApplicable)]
    #[case::other_pods("podSelector: {matchLabels: {app: other}}", Status::NotApplicable)]
    fn some_rule_must_let_the_api_server_in(#[case] spec: &str, #[case] expected: Status) {
        let policy = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: fence, namespace: shop}";
        assert_eq!(
            CHECK.status(&StackFixture::sound().plus(&format!("{policy}\nspec: {{{spec}}}")).linted()),
            expected
        );
    }
}
