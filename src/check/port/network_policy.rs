use std::collections::HashMap;

use super::calls::{self, Call};
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Finding, Workload,
        network_policy::{Direction, Isolations, covers, may_select},
        rbac::Permissions,
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "port/network-policy",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The stack's NetworkPolicies block a connection that one of its pods needs",
    cause: "A pod that any policy selects gets only what some rule allows, in each direction, and DNS and the API server \
            are no exceptions. Test clusters seldom enforce policies. Where they are enforced, the connection times out.",
    remediation: "add a rule for that peer, with the port of its container and not of its Service; for the API server, \
                  443 and 6443 with no `to`",
    rule,
};

/// OpenShift's resolver listens on 5353.
const DNS_PORTS: [i64; 2] = [53, 5353];
const API_PORTS: [i64; 3] = [443, 6443, 8443];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    // With its own kinds, a network plugin allows more than the NetworkPolicies do.
    let has_other_rules =
        facts.world.iter().any(|it| it.id().kind.ends_with("NetworkPolicy") && !it.id().is_built_in());
    if has_other_rules || facts.stack.of_kind("NetworkPolicy").next().is_none() {
        return;
    }
    let isolations = Isolations::of(facts.world);
    for call in calls::all(facts) {
        to_service(facts, &isolations, &call, out);
    }
    to_api_server(facts, &isolations, out);
}

fn to_service(facts: &Facts<'_>, isolations: &Isolations<'_>, call: &Call<'_>, out: &mut Outcome) {
    let Some(Ok(backend)) = call.port.map(|port| wiring::resolve(facts.world, &call.service, port)) else { return };
    let (client, server) = (&call.caller, &backend.workloads[0]);
    let Some(port) = wiring::port_number(server, &wiring::target(&backend.port)) else { return };
    let mut entries = backend.service.at("/spec/ports").items();
    let may_be_udp = entries.any(|it| it.get("port").int() == call.port && wiring::protocol(&it) != "TCP");
    if may_be_udp || client.is_on_host_network() || server.is_on_host_network() {
        return;
    }
    let to = server.object.id();
    for (direction, own, peer) in [(Direction::Egress, client, server), (Direction::Ingress, server, client)] {
        let Some(isolation) = isolations.get(own, direction) else { continue };
        let Some(policy) = isolation.closest_among(facts.stack) else { continue };
        out.judged();
        let blocked = if !isolation.allows(|entry| may_select(entry, peer), |entry| covers(entry, server, port)) {
            format!("reach {to} on port {port}")
        } else if direction == Direction::Egress && !isolation.allows(|_| true, |it| may_have(it, &DNS_PORTS)) {
            format!("ask DNS for {}", call.service)
        } else {
            continue;
        };
        out.report(finding(client, &blocked, &isolation.rules(policy)).related(to));
    }
}

/// A workload needs the API server if it has an account to itself, and the stack grants that account something.
fn to_api_server(facts: &Facts<'_>, isolations: &Isolations<'_>, out: &mut Outcome) {
    let mut users: HashMap<_, usize> = HashMap::new();
    facts.workloads().for_each(|workload| *users.entry(workload.account()).or_default() += 1);
    for client in facts.workloads().filter(|workload| users[&workload.account()] == 1) {
        let Some(isolation) = isolations.get(&client, Direction::Egress) else { continue };
        let Some(policy) = isolation.closest_among(facts.stack) else { continue };
        let automount = |holder: Field<'_>| holder.get("automountServiceAccountToken").bool();
        let has_token = automount(client.spec()).or_else(|| automount(facts.world.get(&client.account())?.at("")));
        let is_granted = Permissions::of(facts.stack, &client.account())
            .grants
            .iter()
            .any(|grant| grant.rule.get("verbs").strings().any(|verb| verb != "use"));
        if has_token == Some(false) || !is_granted {
            continue;
        }
        out.judged();
        let is_outside = |peer: &Field<'_>| peer.get("ipBlock").or(peer.get("namespaceSelector")).exists();
        if !isolation.allows(is_outside, |entry| may_have(entry, &API_PORTS)) {
            out.report(finding(&client, "reach the API server", &isolation.rules(policy)));
        }
    }
}

fn finding(client: &Workload<'_>, blocked: &str, rules: &Field<'_>) -> Finding {
    let from = client.object.id();
    Finding::warning(format!("no NetworkPolicy lets {from} {blocked}: where policies are enforced, that times out"))
        .at(rules)
        .label("has no rule for it")
        .related(from)
        .key(format!("{from} {blocked}"))
        .alike_in((rules.object.id(), blocked))
}

fn may_have(entry: &Field<'_>, ports: &[i64]) -> bool {
    entry.get("endPort").exists() || entry.get("port").int().is_none_or(|port| ports.contains(&port))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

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

    #[rstest]
    #[case("get", "{port: 53}", Status::Warned)]
    #[case("get", "{port: 6443}", Status::Passed)]
    #[case("use", "{port: 53}", Status::NotApplicable)]
    fn an_account_with_grants_needs_the_api_server(#[case] verb: &str, #[case] port: &str, #[case] expected: Status) {
        let stack = StackFixture::sound().granted(&format!("{{resources: [pods], verbs: [{verb}]}}")).plus(&format!(
            "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: fence, namespace: shop}},
              spec: {{egress: [ports: [{port}]]}}}}"
        ));
        assert_eq!(CHECK.status(&stack.linted()), expected);
        let stack = stack.plus("{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: more}}");
        assert_eq!(CHECK.status(&stack.linted()), Status::NotApplicable);
    }
}
