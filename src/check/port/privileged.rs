use std::collections::BTreeMap;

use super::routes::{self, Routes};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Profile, Severity, Symptom, Workload, listener::Listener, scc, wiring},
};

pub const CHECK: Check = Check {
    id: "port/privileged",
    depth: Depth::Manifests,
    needs: None,
    summary: "A container that does not run as root listens on a port below 1024",
    cause: "Only root may bind such a port, unless the runtime lowers `net.ipv4.ip_unprivileged_port_start`. Docker, \
            kind, k3s and containerd 2 do, which hides the fault. CRI-O and containerd 1 do not, and OpenShift also \
            runs every image under an arbitrary UID. There the process dies with \"bind: permission denied\".",
    cure: "listen on a port from 1024 up, and point the Service's `targetPort` at it",
    rule,
};

const FIRST_UNPRIVILEGED: i64 = 1024;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let routes = Routes::of(facts);
    for workload in facts.stack.workloads() {
        let id = workload.object.id();
        let is_openshift = facts.profile_in(&id.namespace) == Profile::Openshift;
        for container in workload.containers() {
            let listeners = Listener::of(&container);
            let declared = container.get("ports").items().map(|entry| entry.get("containerPort"));
            let declared = declared.filter_map(|field| Some((field.int()?, field)));
            let mut ports: BTreeMap<_, _> = declared.collect();
            ports.extend(listeners.iter().map(|listener| (listener.port, listener.flag.field.clone())));
            if !ports.is_empty() {
                out.judged();
            }
            for (&port, field) in ports.range(..first_unprivileged(&workload)) {
                let Some(user) = non_root_user(facts, &workload, &container, is_openshift) else { continue };
                let mut added = container.at("/securityContext/capabilities/add").strings();
                if added.any(|name| matches!(name.trim_start_matches("CAP_"), "NET_BIND_SERVICE" | "ALL")) {
                    out.not_checked(format!("{id} binds port {port} only if its program has file capabilities"));
                    continue;
                }
                let is_bound =
                    listeners.iter().any(|l| l.port == port) || is_used(&routes, &workload, &container, port);
                let (severity, effect) = match is_openshift && is_bound {
                    true => (Severity::Error, "cannot bind port"),
                    false if is_openshift => (Severity::Warning, "could not bind its declared port"),
                    false => (Severity::Warning, "on CRI-O or containerd 1 cannot bind port"),
                };
                let mut finding = Finding::new(severity, format!("{id} runs as {user}, and {effect} {port}"))
                    .at(field)
                    .label("only root may bind this")
                    .key(format!("{}:{port}", container.get("name").text()));
                let mut unsettled = facts.install.iter().flat_map(|pass| &pass.unsettled);
                if unsettled.any(|one| one.object == *id && one.cause.to_lowercase().contains("permission denied")) {
                    finding = finding.explains(Symptom::Unsettled(id.clone()));
                }
                out.report(finding);
            }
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
fn is_used<'a>(routes: &Routes<'a>, workload: &Workload<'a>, container: &Field<'a>, port: i64) -> bool {
    let mut routes = routes.to(workload);
    if routes.iter().any(|route| route.is_hook) {
        routes.retain(|route| route.is_hook);
    }
    routes.iter().any(|route| route.port == Some(port))
        || routes::probed(container).iter().any(|probe| wiring::port_number(workload, probe) == Some(port))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, specimen::Specimen};

    fn on_443() -> Specimen {
        Specimen::sound().with("8443", "443")
    }

    fn as_image_user() -> Specimen {
        on_443().with("runAsNonRoot: true, ", "")
    }

    const LOWERED: &str = "sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: '0'}], seccompProfile";
    const ANY_UID: &str =
        "{apiGroups: [security.openshift.io], resources: ['*'], resourceNames: [anyuid], verbs: [use]}";

    #[rstest]
    #[case::non_root(on_443(), Profile::Default, Status::Warned)]
    #[case::by_option(Specimen::sound().with("args: []", "args: [-listen, ':80']"), Profile::Default, Status::Warned)]
    #[case::arbitrary_uid(as_image_user(), Profile::Openshift, Status::Failed)]
    #[case::only_declared(
        Specimen::sound().with("8443}]\n          r", "8443}, {containerPort: 80}]\n          r"),
        Profile::Openshift,
        Status::Warned
    )]
    #[case::capability(on_443().with("drop: [ALL]", "add: [NET_BIND_SERVICE]"), Profile::Openshift, Status::NotChecked)]
    #[case::may_be_root(as_image_user(), Profile::Default, Status::Passed)]
    #[case::any_uid(as_image_user().with("seccompProfile", "x").granted(ANY_UID), Profile::Openshift, Status::Passed)]
    #[case::sysctl(on_443().with("seccompProfile", LOWERED), Profile::Openshift, Status::Passed)]
    #[case::high_port(Specimen::sound(), Profile::Openshift, Status::Passed)]
    fn a_low_port_needs_root(#[case] specimen: Specimen, #[case] profile: Profile, #[case] expected: Status) {
        assert_eq!(CHECK.status(&specimen.linted_under(profile)), expected);
    }
}
