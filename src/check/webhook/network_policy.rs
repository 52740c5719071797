use super::WebhookBackend;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Key, Object, Workload, selector, wiring},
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
    for callee in WebhookBackend::all(facts) {
        let Some(backend) = callee.backend() else { continue };
        for workload in backend.workloads.iter().filter(|w| w.spec().get("hostNetwork").bool() != Some(true)) {
            let Some(port) = wiring::port_number(workload, &wiring::target(&backend.port)) else { continue };
            let near = Key::InNamespace { kind: "NetworkPolicy", namespace: workload.object.namespace() };
            let policies: Vec<_> = facts.world.with(near).filter(|p| isolates(p, workload)).collect();
            if policies.is_empty() {
                continue;
            }
            out.judged();
            let mut rules = policies.iter().flat_map(|policy| policy.at("/spec/ingress").items());
            if rules.any(|rule| admits_api_server(&rule, workload, port)) {
                continue;
            }
            // The policy that was written for these pods is the one to mend, rather than a blanket one.
            let is_blanket = |policy: &Object| policy.at("/spec/podSelector").entries().next().is_none();
            let own = policies.iter().filter(|policy| facts.stack.contains(policy.id()));
            let blamed = own.min_by_key(|policy| (is_blanket(policy), policy.id()));
            let (server, callers) = (workload.object.id(), callee.callers());
            let finding = Finding::warning(format!(
                "no NetworkPolicy lets the API server reach {server} on port {port}: where policies are enforced, \
                 calls for {callers} time out"
            ));
            let finding = match blamed {
                Some(policy) => finding.at(&policy.at("/spec/ingress")).label("does not let the API server in"),
                None => finding.on(workload.object),
            };
            out.report(finding.key(format!("{server}:{port}")).related(server).related(callee.first().owner.id()));
        }
    }
}

fn isolates(policy: &Object, workload: &Workload<'_>) -> bool {
    let types: Vec<_> = policy.at("/spec/policyTypes").strings().collect();
    policy.namespace() == workload.object.namespace()
        && (types.is_empty() || types.contains(&"Ingress"))
        && selector::matches(policy.at("/spec/podSelector").value, workload.pod_labels().value)
}

fn admits_api_server(rule: &Field<'_>, workload: &Workload<'_>, port: i64) -> bool {
    let none_or_any = |key, test: &dyn Fn(&Field<'_>) -> bool| {
        rule.get(key).items().next().is_none() || rule.get(key).items().any(|entry| test(&entry))
    };
    let covers_port = |entry: &Field<'_>| {
        let first = wiring::port_number(workload, &entry.get("port"));
        let in_range = |first| (first..=entry.get("endPort").int().unwrap_or(first)).contains(&port);
        wiring::protocol(entry) == "TCP" && (!entry.get("port").exists() || first.is_some_and(in_range))
    };
    none_or_any("from", &|peer| peer.get("ipBlock").exists()) && none_or_any("ports", &covers_port)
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
