use std::collections::BTreeMap;

use crate::{
    check::{Check, Facts, Outcome, pods},
    model::{
        Depth, Finding, Symptom, Workload,
        listener::{Listener, Reach},
        routes::{self, Route},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "port/target-undeclared",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A Service sends to a port that its pods do not have",
    cause: "A `targetPort` that is a name needs a container port of that name, or the Service has no endpoints. A \
            number need not be declared, so it is only suspect when no Service reaches any port of the pods, or when an \
            unused one has the name of the Service's port.",
    remediation: "name the container's port, and use that name as the Service's `targetPort`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut workloads: Vec<_> = facts.workloads().collect();
    workloads.sort_by_key(|workload| workload.object.id());
    // One Service may front several workloads, each with some of its ports. One that has the port clears it.
    let mut verdicts: BTreeMap<_, Option<Finding>> = BTreeMap::new();
    for workload in &workloads {
        let routes = facts.routes_to(workload);
        for route in routes.iter().filter(|route| !route.is_hook) {
            out.judged();
            let place = (route.service().clone(), route.entry.pointer.clone());
            match suspect(workload, route, &routes).filter(|_| !pods::has_port(facts, workload.object.id(), route.port))
            {
                None => _ = verdicts.insert(place, None),
                finding => _ = verdicts.entry(place).or_insert(finding),
            }
        }
    }
    verdicts.into_values().flatten().for_each(|finding| out.report(finding));
}

fn suspect(workload: &Workload<'_>, route: &Route<'_>, routes: &[Route<'_>]) -> Option<Finding> {
    let (service, pods, target) = (route.service(), workload.object.id(), wiring::target(&route.entry));
    let finding = if route.port.is_none() {
        Finding::error(format!("{service} sends to the port named {}, which {pods} does not have", target.value))
    } else {
        let meant = meant_instead(workload, route, routes)?;
        Finding::warning(format!("{service} sends to port {}, but {pods} has {meant} instead", target.value))
    };
    let finding = finding.explains(Symptom::Unreachable(service.clone()));
    Some(finding.at(&target).label("not a port of the pods").key(route.entry.get("port").value).related(pods))
}

/// The port that a route with an unknown number was meant for, where there are signs of one.
fn meant_instead(workload: &Workload<'_>, route: &Route<'_>, routes: &[Route<'_>]) -> Option<i64> {
    let declared =
        || workload.ports().filter_map(|port| Some((port.get("name").str(), port.get("containerPort").int()?)));
    let told = Listener::all(workload).into_iter().filter(|listener| listener.reach != Reach::Loopback);
    let offered: Vec<_> = declared().map(|(_, port)| port).chain(told.map(|listener| listener.port)).collect();
    let probed: Vec<_> = workload.containers().flat_map(|c| routes::probed(&c)).filter_map(|port| port.int()).collect();
    let arrives = |route: &Route<'_>| route.port.is_some_and(|port| offered.contains(&port) || probed.contains(&port));
    // A headless Service may be there for its DNS names alone.
    if arrives(route) || route.entry.object.at("/spec/clusterIP").text() == "None" {
        return None;
    }
    let namesake = declared().find(|(name, _)| name.is_some() && *name == route.entry.get("name").str());
    let namesake = namesake.map(|(_, port)| port).filter(|&port| routes.iter().all(|other| other.port != Some(port)));
    namesake.or(offered.first().copied().filter(|_| !routes.iter().any(arrives)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case::unknown_name("{port: 80, targetPort: web}", Status::Failed)]
    #[case::stale_number("{port: 80, targetPort: 8080}", Status::Warned)]
    #[case::beside_a_declared_one("{port: 80, targetPort: 8080}, {port: 8443}", Status::Passed)]
    #[case::known_name("{port: 80, targetPort: https}", Status::Passed)]
    fn a_target_must_be_plausible(#[case] ports: &str, #[case] expected: Status) {
        let fixture = StackFixture::sound().with("{port: 443, targetPort: 8443}", ports);

        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }

    #[test]
    fn an_unused_namesake_gives_a_stale_number_away() {
        let fixture = StackFixture::sound()
            .with("[{port: 443", "[{name: metrics, port: 8080}, {port: 443")
            .with("[{name: https", "[{name: metrics, containerPort: 8383}, {name: https");
        assert!(CHECK.fires(&fixture.linted()).message.ends_with("has 8383 instead"));
    }

    #[test]
    fn the_port_of_a_webhook_is_left_to_its_own_check() {
        let fixture = StackFixture::sound().with("targetPort: 8443", "targetPort: web");
        assert_eq!(CHECK.status(&fixture.linted()), Status::NotApplicable);
    }
}
