use super::calls::{self, Call};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Object, rbac::Request, wiring},
};

pub const CHECK: Check = Check {
    id: "port/wrong-address",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A container is given the address of one of the stack's Services, with the wrong name or port",
    cause: "An address in an argument or a variable is plain text, so it stays behind when a release name, an overlay \
            or a value changes the Service. A Service that is missing counts only if the stack has one of nearly that \
            name with that port.",
    remediation: "build the address from the same name, namespace and port as the Service",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for call in calls::all(facts) {
        let Some(port) = call.port else { continue };
        let (caller, service) = (call.caller.object.id(), &call.service);
        let has_port = |service: &Object| service.at("/spec/ports").items().any(|it| it.value["port"] == port);
        // A server is often told its own address as others see it.
        let is_own = |service: &Object| {
            wiring::selected(facts.world, service).iter().flatten().any(|server| server.object.id() == caller)
        };
        let finding = match facts.world.get(service) {
            Some(found) if has_port(found) || !has_cluster_ip(found) || is_own(found) => None,
            Some(_) => Some(
                Finding::warning(format!("{caller} connects to port {port}, which {service} does not have"))
                    .label("no such port")
                    .related(service),
            ),
            None => {
                let Some(meant) = meant(facts, &call).find(|it| has_port(it) && !is_own(it)) else { continue };
                if let Some(reason) = facts.blind_to(service) {
                    out.not_checked(reason);
                    continue;
                }
                let finding = Finding::warning(format!("{caller} connects to {service}, which does not exist"));
                Some(
                    finding
                        .label("no such Service")
                        .help(format!("the stack defines {}", meant.id()))
                        .related(meant.id()),
                )
            }
        };
        out.judged();
        if let Some(finding) = finding {
            out.report(finding.at(&call.field).key(format!("{service}:{port}")).alike_in((service, port)));
        }
    }
}

/// The name of any other Service leads straight to pods or out of the cluster, on every port.
fn has_cluster_ip(service: &Object) -> bool {
    service.at("/spec/clusterIP").text() != "None" && service.at("/spec/type").text() != "ExternalName"
}

/// `shop-cache` beside `shop` is a part that is switched off, and an operator may make any Service later.
fn meant<'a>(facts: &Facts<'a>, call: &Call<'_>) -> impl Iterator<Item = &'a Object> {
    let name = &call.service.name;
    let may_be_made = facts.stack_may(Request::new("create", "", "services").on(&call.service));
    let is_near = move |it: &&Object| it.name() == name || !(may_be_made || name.starts_with(it.name()));
    facts.lookalikes(&call.service).filter(is_near)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::Status;

    #[rstest]
    #[case::the_pods_port("args: [--upstream=door:8443]", Status::Warned)]
    #[case::the_schemes_port("env: [{name: A, value: 'http://door.shop/v1'}]", Status::Warned)]
    #[case::another_namespace("args: ['--a=https://door.default.svc']", Status::Warned)]
    #[case::a_prefix_too_many("args: [--server, 'dev-door:443']", Status::Warned)]
    #[case::in_a_config_map("env: [{name: URL, valueFrom: {configMapKeyRef: {name: map, key: a}}}]", Status::Warned)]
    #[case::right("args: ['--a=https://me@door.shop.svc.cluster.local/v1']", Status::Passed)]
    #[case::a_part_that_is_off("args: ['--a=https://door-login']", Status::NotApplicable)]
    #[case::another_project("args: ['--a=http://metrics.monitoring.svc:9090']", Status::NotApplicable)]
    #[case::a_site("args: ['--a=https://door.example']", Status::NotApplicable)]
    #[case::an_image("args: [--sidecar=door:7, --server-image=door:7]", Status::NotApplicable)]
    #[case::a_name("args: ['--issuer=http://door.shop.svc']", Status::NotApplicable)]
    fn an_address_must_fit_its_service(#[case] container: &str, #[case] expected: Status) {
        let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: shop}, data: {a: 'door:1'}}";
        assert_eq!(CHECK.status(&calls::calling(container).plus(map).linted()), expected);
    }

    #[test]
    fn a_headless_service_leads_to_every_port() {
        let stack = calls::calling("args: [--upstream=door:8443]").with("{selector:", "{clusterIP: None, selector:");
        assert_eq!(CHECK.status(&stack.linted()), Status::Passed);
    }
}
