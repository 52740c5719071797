use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};

use super::calls::{self, fronts};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Key, Object, ObjectId, rbac::Request},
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

const LONGEST_NAME: usize = 63;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let services = LazyCell::new(|| Services::of(facts));
    for call in calls::all(facts) {
        let Some(port) = call.port else { continue };
        let (caller, service) = (call.caller.object.id(), &call.service);
        let has_port = |service: &Object| service.at("/spec/ports").items().any(|it| it.value["port"] == port);
        let finding = match facts.world.get(service) {
            Some(found) if has_port(found) || !has_cluster_ip(found) => None,
            Some(_) => Some(
                Finding::warning(format!("{caller} connects to port {port}, which {service} does not have"))
                    .label("no such port")
                    .related(service),
            ),
            None => {
                let Some(meant) =
                    services.meant_by(facts, service).find(|it| has_port(it) && !fronts(it, &call.caller))
                else {
                    continue;
                };
                if let Some(reason) = facts.blind_to(service) {
                    out.not_checked(reason);
                    continue;
                }
                let finding = Finding::warning(format!("{caller} connects to {service}, which does not exist"));
                Some(finding.label("no such Service").suggests(Some(meant)))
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

/// The stack's Services, by the names that they might be taken to have.
struct Services<'a> {
    /// By namespace, and by name less some words before the last: `shop-db` and `db` for `shop-main-db`.
    shortened: HashMap<(&'a str, String), Vec<&'a Object>>,
    /// The namespaces of the stack, and those that scaffolds leave behind. Any other is another project's.
    homes: HashSet<&'a str>,
}

impl<'a> Services<'a> {
    fn of(facts: &Facts<'a>) -> Self {
        let mut shortened: HashMap<_, Vec<_>> = HashMap::new();
        for service in facts.stack.of_kind("Service").filter(|service| service.name().len() <= LONGEST_NAME) {
            let words: Vec<_> = service.name().split('-').collect();
            for (start, end) in (1..words.len()).flat_map(|end| (0..end).map(move |start| (start, end))) {
                let name = [&words[..start], &words[end..]].concat().join("-");
                shortened.entry((service.namespace(), name)).or_default().push(service);
            }
        }
        Self { shortened, homes: facts.stack.iter().map(Object::namespace).chain(["default", "system"]).collect() }
    }

    fn meant_by(&self, facts: &Facts<'a>, missing: &ObjectId) -> impl Iterator<Item = &'a Object> {
        let ObjectId { namespace, name, .. } = missing;
        let mut meant = Vec::new();
        if self.homes.contains(namespace.as_str()) && name != "kubernetes" {
            meant.extend(facts.stack.with(Key::Named { kind: "Service", name }));
            // An operator may make any Service later.
            if !facts.stack_may(Request::new("create", "", "services").on(missing)) {
                meant.extend(self.shortened.get(&(namespace.as_str(), name.clone())).into_iter().flatten());
                let endings = name.match_indices('-').map(|(at, _)| &name[at + 1..]);
                meant.extend(endings.filter_map(|ending| facts.stack.find("Service", namespace, ending)));
            }
        }
        meant.sort_by_key(|service| (service.name() != name, service.id()));
        meant.into_iter()
    }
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
    #[case::another_projects_namesake("args: ['--a=https://door.monitoring.svc']", Status::NotApplicable)]
    #[case::a_sibling("args: ['--a=https://dour']", Status::NotApplicable)]
    #[case::a_site("args: ['--a=https://door.example']", Status::NotApplicable)]
    #[case::an_image("args: [--sidecar=door:7, --server-image=door:7]", Status::NotApplicable)]
    #[case::a_name("args: ['--issuer=http://door.shop.svc']", Status::NotApplicable)]
    fn an_address_must_fit_its_service(#[case] container: &str, #[case] expected: Status) {
        let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: shop}, data: {a: 'door:1'}}";
        assert_eq!(CHECK.status(&calls::calling(container).plus(map).linted()), expected);
    }

    #[rstest]
    #[case("front-door", Status::Warned)]
    #[case("prod-door", Status::Warned)]
    #[case("prod-front", Status::NotApplicable)]
    fn a_name_may_lack_the_release_or_the_chart(#[case] host: &str, #[case] expected: Status) {
        let stack =
            calls::calling(&format!("args: ['--a=https://{host}']")).with("name: door", "name: prod-front-door");
        assert_eq!(CHECK.status(&stack.linted()), expected);
    }

    #[test]
    fn a_headless_service_leads_to_every_port() {
        let stack = calls::calling("args: [--upstream=door:8443]").with("{selector:", "{clusterIP: None, selector:");
        assert_eq!(CHECK.status(&stack.linted()), Status::Passed);
    }
}
