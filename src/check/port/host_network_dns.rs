use super::calls;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Workload},
};

pub const CHECK: Check = Check {
    id: "port/host-network-dns",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A pod on the host's network is given the name of a Service, and cannot resolve it",
    cause: "With `hostNetwork`, the default `dnsPolicy` gives the pod its node's resolver, which knows no Service.",
    remediation: "set `dnsPolicy: ClusterFirstWithHostNet`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let calls = facts.workloads().filter(Workload::is_on_host_network).flat_map(|it| calls::of(facts, &it));
    for call in calls.filter(|call| call.is_qualified || facts.world.contains(&call.service)) {
        out.judged();
        let (caller, spec) = (call.caller.object.id(), call.caller.spec());
        let has_resolver = ["ClusterFirstWithHostNet", "None"].contains(&spec.get("dnsPolicy").text());
        if !has_resolver && !spec.get("hostAliases").or(spec.at("/dnsConfig/nameservers")).exists() {
            let finding = Finding::warning(format!("the pods of {caller} cannot resolve the name of {}", call.service));
            let finding = finding.at(&spec.get("dnsPolicy").or(spec.get("hostNetwork"))).label("uses the node's DNS");
            out.report(finding.key(&call.service).alike_in(caller));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::Status;

    #[rstest]
    #[case("door.shop.svc", "hostNetwork: true", Status::Warned)]
    #[case("door:443", "hostNetwork: true, dnsPolicy: ClusterFirst", Status::Warned)]
    #[case("door:443", "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet", Status::Passed)]
    #[case("localhost:443", "hostNetwork: true", Status::NotApplicable)]
    #[case("door:443", "hostNetwork: false", Status::NotApplicable)]
    fn it_needs_the_clusters_resolver(#[case] address: &str, #[case] spec: &str, #[case] expected: Status) {
        let stack = calls::calling(&format!("args: ['--host={address}']"));
        assert_eq!(CHECK.status(&stack.with("{containers:", &format!("{{{spec}, containers:")).linted()), expected);
    }
}
