use std::collections::{BTreeMap, BTreeSet};

use crate::{
    check::{
        Check, Facts, Outcome,
        pods::{self, Cause, Failing, Running},
    },
    model::{Depth, Field, Finding, Profile, Severity, Workload, listener::Listener, routes, scc},
};

pub const CHECK: Check = Check {
    id: "port/privileged",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A container that does not run as root listens on a port below 1024",
    cause: "Only root may bind such a port, unless the runtime lowers `net.ipv4.ip_unprivileged_port_start`. Docker, \
            kind, k3s and containerd 2 do, which hides the fault. CRI-O and containerd 1 do not, and OpenShift also \
            runs every image under an arbitrary UID. There the process dies with \"bind: permission denied\".",
    remediation: "listen on a port from 1024 up, and point the Service's `targetPort` at it",
    rule,
};

const FIRST_UNPRIVILEGED: i64 = 1024;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let refused: Vec<_> = pods::failing(facts).into_iter().filter(|one| one.cause == Cause::PrivilegedPort).collect();
    refused.iter().for_each(|failing| out.report(refusal(facts, failing)));
    let seen: Vec<_> = pods::running(facts).filter(Running::is_seen).collect();
    seen.iter().for_each(|running| observe(facts, running, out));
    let is_decided = |id| refused.iter().map(|one| &one.running).chain(&seen).any(|running| running.id() == id);
    for workload in facts.workloads().filter(|workload| !is_decided(workload.object.id())) {
        suspect(facts, &workload, out);
    }
}

/// The ports that a container declares or is told to listen on, each with the place that says so.
fn ports_of<'a>(container: &Field<'a>) -> BTreeMap<i64, Field<'a>> {
    let declared = container.get("ports").items().map(|entry| entry.get("containerPort"));
    let declared = declared.filter_map(|field| Some((field.int()?, field)));
    declared.chain(Listener::of(container).into_iter().map(|listener| (listener.port, listener.flag.field))).collect()
}

fn may_have_capability(container: &Field<'_>) -> bool {
    let mut added = container.at("/securityContext/capabilities/add").strings();
    added.any(|name| matches!(name.trim_start_matches("CAP_"), "NET_BIND_SERVICE" | "ALL"))
}

fn pin(finding: Finding, container: &str, port: i64, field: &Field<'_>) -> Finding {
    finding.at(field).label("only root may bind this").key(format!("{container}:{port}"))
}

/// The kernel has refused, and the container's log says so.
fn refusal(facts: &Facts<'_>, failing: &Failing<'_>) -> Finding {
    let name = &failing.trouble.container;
    let ports = failing.running.written(name).map(|container| ports_of(&container)).unwrap_or_default();
    let low = ports.range(..FIRST_UNPRIVILEGED).min_by_key(|(port, _)| !failing.words.contains(&format!(":{port}")));
    match low {
        Some((&port, field)) => {
            pin(failing.finding(facts, Severity::Error, &format!("may not bind port {port}")), name, port, field)
        }
        None => failing.finding(facts, Severity::Error, "may not bind its port"),
    }
}

/// A low port that was bound without root, where the runtime allows that, is the fault in hiding.
fn observe(facts: &Facts<'_>, running: &Running<'_>, out: &mut Outcome) {
    out.judged();
    let Running { view, pod, workload } = running;
    let is_closed_here = facts.profile_in(&running.id().namespace) == Profile::Openshift;
    let Some(least) = view.processes.iter().min_by_key(|process| process.uid) else { return };
    if is_closed_here || pod.is_on_host_network() {
        return;
    }
    let ports: BTreeSet<_> = view.sockets.iter().flatten().map(|socket| i64::from(socket.port)).collect();
    for &port in ports.range(..first_unprivileged(pod)) {
        let holder = workload.containers().find_map(|container| Some((ports_of(&container).remove(&port)?, container)));
        let name = holder.as_ref().map_or(least.container.as_str(), |(_, container)| container.get("name").text());
        let uid = view.processes.iter().filter(|process| process.container == name).map(|process| process.uid).min();
        let Some(uid @ 1..) = uid else { continue };
        let id = running.id();
        if running.written(name).is_some_and(|container| may_have_capability(&container)) {
            out.not_checked(format!(
                "whether {id} binds port {port} by file capabilities shows under --profile openshift"
            ));
            continue;
        }
        let finding =
            Finding::warning(format!("{id} runs as UID {uid}, and on CRI-O or containerd 1 cannot bind port {port}"));
        let field = holder.map_or_else(|| running.place(name), |(field, _)| field);
        out.report(pin(finding, name, port, &field).observed(running.sockets()));
    }
}

fn suspect<'a>(facts: &Facts<'a>, workload: &Workload<'a>, out: &mut Outcome) {
    let id = workload.object.id();
    let is_openshift = facts.profile_in(&id.namespace) == Profile::Openshift;
    for container in workload.containers() {
        let ports = ports_of(&container);
        if !ports.is_empty() {
            out.judged();
        }
        for (&port, field) in ports.range(..first_unprivileged(workload)) {
            let Some(user) = non_root_user(facts, workload, &container, is_openshift) else { continue };
            if may_have_capability(&container) {
                out.not_checked(format!("{id} binds port {port} only if its program has file capabilities"));
                continue;
            }
            let is_told = Listener::of(&container).iter().any(|listener| listener.port == port);
            let (severity, effect) = match is_openshift && (is_told || is_used(facts, workload, &container, port)) {
                true => (Severity::Error, "cannot bind port"),
                false => (Severity::Warning, "on CRI-O or containerd 1 cannot bind port"),
            };
            let finding = Finding::new(severity, format!("{id} runs as {user}, and {effect} {port}"));
            out.report(pin(finding, container.get("name").text(), port, field));
        }
    }
}

fn first_unprivileged(workload: &Workload<'_>) -> i64 {
    let mut sysctls = workload.spec().at("/securityContext/sysctls").items();
    let lowered = sysctls.find(|s| s.get("name").text().replace('/', ".") == "net.ipv4.ip_unprivileged_port_start");
    lowered.and_then(|sysctl| sysctl.get("value").text().parse().ok()).unwrap_or(FIRST_UNPRIVILEGED)
}

/// As whom the container runs, if that is known not to be root.
fn non_root_user<'a>(
    facts: &Facts<'a>,
    pods: &Workload<'a>,
    container: &Field<'a>,
    is_openshift: bool,
) -> Option<String> {
    match pods.security(container, "runAsUser").int() {
        Some(uid) => (uid != 0).then(|| format!("UID {uid}")),
        None if is_openshift && scc::Admission::of(facts.world, pods).default_uid().is_some() => {
            Some("an arbitrary UID".into())
        }
        None => {
            (pods.security(container, "runAsNonRoot").bool() == Some(true)).then(|| "a user other than root".into())
        }
    }
}

/// Whether anything connects to a port. A declaration alone may be left over from an earlier release.
fn is_used<'a>(facts: &Facts<'a>, workload: &Workload<'a>, container: &Field<'a>, port: i64) -> bool {
    let mut routes = facts.routes_to(workload);
    if routes.iter().any(|route| route.is_hook) {
        routes.retain(|route| route.is_hook);
    }
    routes.iter().any(|route| route.port == Some(port)) || routes::is_probed(workload, container, port)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
        stack_fixture::StackFixture,
    };

    fn running_on_443(profile: Profile) -> PodFixture {
        PodFixture::new(&STACK.replace("9443", "443")).under(profile)
    }

    #[test]
    fn the_kernels_refusal_is_quoted_at_the_port() {
        let line = "listen tcp :443: bind: permission denied";
        let finding = CHECK.fires(&running_on_443(Profile::Openshift).crashed("main", line));
        assert_eq!((finding.observed.unwrap().as_str(), finding.source.unwrap().line), (line, 10));
    }

    #[rstest]
    #[case::hidden_by_the_runtime(Profile::Default, 65532, "0.0.0.0:443", Status::Warned)]
    #[case::as_root(Profile::Default, 0, "0.0.0.0:443", Status::Passed)]
    #[case::by_file_capabilities(Profile::Openshift, 65532, "0.0.0.0:443", Status::Passed)]
    #[case::only_declared(Profile::Openshift, 65532, "0.0.0.0:8443", Status::Passed)]
    fn a_running_pod_decides(#[case] profile: Profile, #[case] uid: u32, #[case] socket: &str, #[case] status: Status) {
        assert_eq!(CHECK.status(&running_on_443(profile).running_as(uid).listening(&[socket])), status);
    }

    fn on_443() -> StackFixture {
        StackFixture::sound().with("8443", "443")
    }

    fn as_image_user() -> StackFixture {
        on_443().with("runAsNonRoot: true, ", "")
    }

    const LOWERED: &str = "sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: '0'}], seccompProfile";
    const ANY_UID: &str =
        "{apiGroups: [security.openshift.io], resources: ['*'], resourceNames: [anyuid], verbs: [use]}";

    #[rstest]
    #[case::non_root(on_443(), Profile::Default, Status::Warned)]
    #[case::by_option(StackFixture::sound().with("args: []", "args: [-listen, ':80']"), Profile::Default, Status::Warned)]
    #[case::arbitrary_uid(as_image_user(), Profile::Openshift, Status::Failed)]
    #[case::only_declared(
        StackFixture::sound().with("8443}]\n          r", "8443}, {containerPort: 80}]\n          r"),
        Profile::Openshift,
        Status::Warned
    )]
    #[case::capability(on_443().with("drop: [ALL]", "add: [NET_BIND_SERVICE]"), Profile::Openshift, Status::NotChecked)]
    #[case::may_be_root(as_image_user(), Profile::Default, Status::Passed)]
    #[case::any_uid(as_image_user().with("seccompProfile", "x").granted(ANY_UID), Profile::Openshift, Status::Passed)]
    #[case::sysctl(on_443().with("seccompProfile", LOWERED), Profile::Openshift, Status::Passed)]
    #[case::high_port(StackFixture::sound(), Profile::Openshift, Status::Passed)]
    fn a_low_port_needs_root(#[case] fixture: StackFixture, #[case] profile: Profile, #[case] expected: Status) {
        assert_eq!(CHECK.status(&fixture.linted_under(profile)), expected);
    }
}
