use crate::{
    check::{Check, Facts, Outcome},
    evidence::install::NotReadyReason,
    model::{Depth, Field, Finding, Symptom, Workload, flags::Flag, listener::Listener, routes},
};

pub const CHECK: Check = Check {
    id: "port/probe-undeclared",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A probe asks a port that its container does not have",
    cause: "A probe's port name is looked up in its own container alone, and a number may have stayed behind when the \
            listener moved. The pod then never gets ready, or is restarted for ever.",
    remediation: "point the probe at the port that the container listens on, by its name",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads() {
        let id = workload.object.id();
        let trouble = facts.unsettled().find(|one| one.object == *id);
        let is_failing = trouble.is_some_and(|trouble| trouble.kind != NotReadyReason::PodsRefused);
        let was_ready = facts.setting.depth == Depth::Pods && trouble.is_none();
        for container in workload.containers() {
            let (name, probes) = (container.get("name").text(), routes::probed(&container));
            for (index, probe) in probes.iter().enumerate() {
                out.judged();
                if probes[..index].iter().any(|earlier| earlier.value == probe.value) {
                    continue;
                }
                let asks = format!("a probe of container {name} in {id} asks port {}", probe.value);
                let finding = match probe.int() {
                    None if container.get("ports").items().any(|port| port.value["name"] == *probe.value) => None,
                    None => Some(Finding::error(format!("{asks}, and the container has none of that name"))),
                    Some(_) if was_ready => None,
                    Some(port) => meant_instead(&workload, &container, port)
                        .map(|meant| Finding::warning(format!("{asks}, but the container has {meant} instead"))),
                };
                let Some(finding) = finding else { continue };
                let finding =
                    finding.at(probe).label("not a port of the container").key(format!("{name}:{}", probe.value));
                out.report(finding.explains_if(is_failing, Symptom::NotReady(id.clone())));
            }
        }
    }
}

/// The port that a probe should rather ask, if nothing in the pod has its own.
fn meant_instead<'a>(workload: &Workload<'a>, container: &Field<'a>, port: i64) -> Option<i64> {
    const OF_HEALTH: [&str; 5] = ["health", "probe", "read", "live", "status"];
    // Controllers declare these and leave their health port to its default.
    const OF_OTHER_USES: [&str; 6] = ["metric", "hook", "https", "prom", "grpc", "admission"];
    let listeners = Listener::all(workload);
    let is_declared = workload.containers().any(|any| routes::declaration(&any, port).is_some());
    if is_declared || listeners.iter().any(|listener| listener.port == port) {
        return None;
    }
    let holds = |name: &str, parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let own = listeners.iter().filter(|listener| listener.container.pointer == container.pointer);
    let told = own.map(|listener| (listener.flag.words.concat(), listener.port));
    let declared = container.get("ports").items();
    let declared = declared.filter_map(|p| Some((p.get("name").text().to_owned(), p.get("containerPort").int()?)));
    let ports: Vec<_> = told.chain(declared).collect();
    let of_health = ports.iter().find(|(name, _)| holds(name, &OF_HEALTH));
    let only = ports
        .first()
        .filter(|(_, first)| ports.iter().all(|(name, number)| number == first && !holds(name, &OF_OTHER_USES)));
    // A controller's one declared port is for its metrics, whatever its name.
    let is_controller = Flag::of(container).iter().any(|flag| flag.has("leader"));
    of_health.or(only.filter(|_| !is_controller)).map(|(_, number)| *number)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case::unknown_name("health", "args: []", Status::Failed)]
    #[case::moved("8081", "args: [--health-probe-bind-address=:9440]", Status::Warned)]
    #[case::told("8081", "args: [--health-probe-bind-address=:8081]", Status::Passed)]
    #[case::left_to_its_default("8081", "args: []", Status::Passed)]
    #[case::known_name("https", "args: []", Status::Passed)]
    fn a_probe_must_be_plausible(#[case] port: &str, #[case] args: &str, #[case] expected: Status) {
        let fixture = StackFixture::sound().with("{port: https}", &format!("{{port: {port}}}")).with("args: []", args);
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }

    #[test]
    fn a_server_with_one_port_is_probed_there() {
        let fixture = StackFixture::sound().with("{port: https}", "{port: 8080}").with("name: https, ", "");
        assert!(CHECK.fires(&fixture.linted()).message.ends_with("has 8443 instead"));
        assert_eq!(CHECK.status(&fixture.with("args: []", "args: [--leader-elect]").linted()), Status::Passed);
    }
}
