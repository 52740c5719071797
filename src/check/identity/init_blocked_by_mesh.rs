use crate::{
    check::{
        Check, Facts, Outcome,
        pods::{self, Cause},
    },
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "identity/init-blocked-by-mesh",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "An init container has no network, because the mesh lets only its proxy's UID out",
    cause: "A mesh's CNI plugin sends a pod's traffic to the proxy from the pod's first moment, but the proxy starts \
            only after the init containers. Until then only the proxy's own UID, which the rules exempt, can connect.",
    remediation: "run the init container under the proxy's UID, or have the mesh start its proxy first, as a native sidecar",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if pods::running(facts).any(|running| running.pod.spec().at("/initContainers/0").exists()) {
        out.judged();
    }
    for failing in pods::failing(facts) {
        let Cause::Mesh { proxy, uid } = &failing.cause else { continue };
        let what = format!("has no network: until {proxy} runs, the mesh lets only UID {uid} out");
        let help =
            format!("run {} as UID {uid}, or start {proxy} first, as a native sidecar", failing.trouble.container);
        out.report(failing.finding(facts, Severity::Error, &what).help(help));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
    };

    const OFFLINE: &str = "cannot download: Connection refused";

    fn meshed(init_uid: u32, sidecar: &str, log: &str) -> PodFixture {
        let fixture = PodFixture::new(STACK).admitted(|spec| {
            spec["initContainers"] = json!([{"name": "fetch", "securityContext": {"runAsUser": init_uid}}]);
            spec["containers"] = json!([{"name": "main"}, {"name": sidecar, "securityContext": {"runAsUser": 1337}}]);
        });
        fixture.crashed("fetch", log)
    }

    #[test]
    fn the_help_names_the_proxys_uid() {
        let finding = CHECK.fires(&meshed(1000, "mesh-proxy", OFFLINE));
        assert!(finding.help.unwrap().starts_with("run fetch as UID 1337"));
        assert_eq!(finding.observed.unwrap(), OFFLINE);
    }

    #[rstest]
    #[case::already_the_proxys_uid(meshed(1337, "mesh-proxy", OFFLINE))]
    #[case::no_proxy(meshed(1000, "logger", OFFLINE))]
    #[case::another_failure(meshed(1000, "mesh-proxy", "the server answered 404"))]
    fn other_failures_are_not_laid_on_the_mesh(#[case] fixture: PodFixture) {
        assert_eq!(CHECK.status(&fixture), Status::Passed);
    }
}
