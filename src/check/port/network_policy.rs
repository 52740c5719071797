use super::calls;
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Finding, Workload,
        network_policy::{Direction, Isolation, covers, may_select},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "port/network-policy",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The stack's NetworkPolicies block a connection that one of its containers is told to make",
    cause: "A pod that any policy selects gets only what some rule allows, in each direction, and DNS is no exception. \
            Test clusters seldom enforce policies. Where they are enforced, the connection times out.",
    remediation: "add a rule for that peer, with the port of the server's container and not that of its Service",
    rule,
};

/// With these, a network plugin allows more than the NetworkPolicies do.
const OF_PLUGINS: [&str; 3] = ["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy", "GlobalNetworkPolicy"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let has_other_rules = OF_PLUGINS.iter().any(|kind| facts.world.of_kind(kind).next().is_some())
        || facts.world.of_kind("NetworkPolicy").any(|policy| !policy.id().is_built_in());
    for call in calls::all(facts).filter(|call| !has_other_rules && !call.caller.is_on_host_network()) {
        let Some(Ok(backend)) = call.port.map(|port| wiring::resolve(facts.world, &call.service, port)) else {
            continue;
        };
        let (client, server) = (&call.caller, &backend.workloads[0]);
        let Some(port) = wiring::port_number(server, &wiring::target(&backend.port)) else { continue };
        let (from, to) = (client.object.id(), server.object.id());
        if backend.workloads.iter().any(|server| server.object.id() == from || server.is_on_host_network()) {
            continue;
        }
        for (direction, own, peer) in [(Direction::Egress, client, server), (Direction::Ingress, server, client)] {
            let Some(isolation) = Isolation::of(facts.world, own, direction) else { continue };
            let Some(policy) = isolation.closest_among(facts.stack) else { continue };
            out.judged();
            let blocked = if !allows(&isolation, peer, server, port) {
                format!("reach {to} on port {port}")
            } else if direction == Direction::Egress && !isolation.allows(|_| true, may_be_dns) {
                "ask DNS".to_owned()
            } else {
                continue;
            };
            let finding = Finding::warning(format!(
                "no NetworkPolicy lets {from} {blocked}: where policies are enforced, its connections to {} time out",
                call.service
            ));
            let finding = finding.at(&isolation.rules(policy)).label("has no rule for it").related(from).related(to);
            out.report(finding.key(format!("{from} {blocked}")).alike_in((policy.id(), blocked)));
        }
    }
}

fn allows(isolation: &Isolation<'_>, peer: &Workload<'_>, server: &Workload<'_>, port: i64) -> bool {
    isolation.allows(|entry| may_select(entry, peer), |entry| covers(entry, server, port))
}

/// OpenShift's resolver listens on 5353.
fn may_be_dns(entry: &Field<'_>) -> bool {
    entry.get("endPort").exists() || entry.get("port").int().is_none_or(|port| [53, 5353].contains(&port))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::Status;

    #[rstest]
    #[case::deny_all("guard", "", Status::Warned)]
    #[case::another_client("guard", "ingress: [{from: [{podSelector: {matchLabels: {app: b}}}]}]", Status::Warned)]
    #[case::another_namespace(
        "guard",
        "ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: b}}}]}]",
        Status::Warned
    )]
    #[case::port_of_the_service("guard", "ingress: [{ports: [{port: 443}]}]", Status::Warned)]
    #[case::only_dns("client", "egress: [{ports: [{port: 53, protocol: UDP}]}]", Status::Warned)]
    #[case::no_dns("client", "egress: [{ports: [{port: 8443}]}]", Status::Warned)]
    #[case::both("client", "egress: [{ports: [{port: https}, {port: 53, protocol: UDP}]}]", Status::Passed)]
    #[case::the_client("guard", "ingress: [{from: [{podSelector: {matchLabels: {app: client}}}]}]", Status::Passed)]
    #[case::a_label("guard", "ingress: [{from: [{namespaceSelector: {matchLabels: {a: b}}}]}]", Status::Passed)]
    #[case::to_the_client("client", "ingress: []", Status::NotApplicable)]
    fn both_ends_must_allow_it(#[case] app: &str, #[case] rules: &str, #[case] expected: Status) {
        let policy = format!(
            "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: fence, namespace: shop}},
              spec: {{podSelector: {{matchLabels: {{app: {app}}}}}, {rules}}}}}"
        );
        assert_eq!(CHECK.status(&calls::calling("args: ['--url=https://door']").plus(&policy).linted()), expected);
    }
}
