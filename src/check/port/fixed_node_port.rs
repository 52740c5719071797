use std::{collections::HashMap, ops::RangeInclusive};

use crate::{
    check::{Check, Facts, Outcome},
    evidence::Stage,
    model::{Depth, Field, Finding, Object, ObjectId, Symptom},
};

pub const CHECK: Check = Check {
    id: "port/fixed-node-port",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A hard-coded nodePort is taken, out of range, or may collide with an auto-allocated one",
    cause: "Node ports belong to the whole cluster, and every NodePort or LoadBalancer Service draws its own at random. \
            If one drew this number first, the install fails with \"provided port is already allocated\". From \
            Kubernetes 1.28 the ports 30000 to 30085 are drawn last.",
    remediation: "leave `nodePort` out, or pick a free one from 30000 to 30085",
    rule,
};

const RANGE: RangeInclusive<i64> = 30000..=32767;
const STATIC_BAND: RangeInclusive<i64> = 30000..=30085;
const FIRST_WITH_BANDS: u16 = 28;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let given = Stage::objects_of(&facts.given);
    let mut services: Vec<_> = facts.stack.of_kind("Service").collect();
    let refusal_of = |id: &ObjectId| facts.refusals().find(|refusal| refusal.object == *id);
    // Of two Services with one port, the one that was refused is the one to blame.
    services.sort_by_cached_key(|service| (refusal_of(service.id()).is_some(), service.id()));
    let mut holders: HashMap<i64, &ObjectId> = HashMap::new();
    for service in given.of_kind("Service").filter(|service| !facts.stack.contains(service.id())) {
        holders.extend(fixed_ports(service).into_iter().map(|(port, _)| (port, service.id())));
    }
    for service in services {
        let id = service.id();
        for (port, field) in fixed_ports(service) {
            out.judged();
            let holder = *holders.entry(port).or_insert(id);
            let says = |words: &str| words.contains(&format!("Invalid value: {port}:"));
            let refusal = refusal_of(id).filter(|refusal| says(&refusal.status.message));
            let was_accepted = facts.install.is_some() && refusal_of(id).is_none();
            let finding = if holder != id {
                Finding::error(format!("{id} cannot have nodePort {port}: {holder} has it"))
                    .label("taken")
                    .related(holder)
            } else if !RANGE.contains(&port) && !was_accepted {
                Finding::error(format!("{id} asks for nodePort {port}, outside the range 30000 to 32767"))
                    .label("out of range")
            } else if refusal.is_some() {
                Finding::error(format!("{id} cannot have nodePort {port}: another Service has it")).label("taken")
            } else if facts.setting.kubernetes.minor < FIRST_WITH_BANDS {
                at_risk(id, port).help("leave `nodePort` out: before Kubernetes 1.28 no number is safe")
            } else if RANGE.contains(&port) && !STATIC_BAND.contains(&port) {
                at_risk(id, port)
            } else {
                continue;
            };
            out.report(finding.at(&field).key(port).explains_if(refusal.is_some(), Symptom::Refused(id.clone())));
        }
    }
}

fn at_risk(service: &ObjectId, port: i64) -> Finding {
    Finding::warning(format!("{service} fixes nodePort {port}, and is refused wherever another Service drew it first"))
        .label("also handed out at random")
}

fn fixed_ports(service: &Object) -> Vec<(i64, Field<'_>)> {
    if !matches!(service.at("/spec/type").text(), "NodePort" | "LoadBalancer") {
        return Vec::new();
    }
    let fields = service.at("/spec/ports").items().map(|entry| entry.get("nodePort"));
    let fields = fields.chain([service.at("/spec/healthCheckNodePort")]);
    fields.filter_map(|field| Some((field.int().filter(|&port| port != 0)?, field))).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, all, fixtures, judge, stack_fixture::StackFixture},
        model::KubeVersion,
    };

    fn service(name: &str, port: i64) -> String {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: {name}}},
              spec: {{type: LoadBalancer, ports: [{{port: 80, nodePort: {port}}}]}}}}"
        )
    }

    #[rstest]
    #[case(30085, 34, Status::Passed)]
    #[case(30086, 34, Status::Warned)]
    #[case(30085, 27, Status::Warned)]
    #[case(8080, 34, Status::Failed)]
    fn the_band_decides(#[case] port: i64, #[case] minor: u16, #[case] expected: Status) {
        let mut evidence = fixtures::linted(&service("edge", port));
        evidence.setting.kubernetes = KubeVersion::minor(minor);
        assert_eq!(CHECK.status(&evidence), expected);
    }

    #[test]
    fn a_port_of_a_given_service_is_taken() {
        let mut evidence = fixtures::linted(&service("edge", 30010));
        evidence.given.push(fixtures::stage(&service("older", 30010)));
        assert_eq!(CHECK.fires(&evidence).related[0].name, "older");
    }

    #[test]
    fn a_port_used_twice_is_one_finding_with_the_refusal() {
        let words = "spec.ports[0].nodePort: Invalid value: 30010: provided port is already allocated";
        let fixture = StackFixture::sound().plus(&service("edge", 30010)).plus(&service("other", 30010));
        let findings = judge(&fixture.refused("edge", words), &all()).findings;
        assert_eq!(findings.len(), 1, "{findings:#?}");
        assert_eq!((&*findings[0].check, findings[0].observed.as_deref()), (CHECK.id, Some(words)));
    }
}
