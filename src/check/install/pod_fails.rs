use crate::{
    check::{
        Check, Facts, Outcome,
        pods::{self, Cause},
        runtime,
    },
    evidence::probe::ContainerTrouble,
    model::{Depth, Phase, Severity, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/pod-fails",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A container crashes, cannot be started or never gets ready",
    cause: "The finding quotes the line of the container's log that tells most, or the kubelet's words. A container \
            that crashed and then recovered is a warning: it raced something, and on a slower cluster may lose for \
            longer.",
    remediation: "mend what the quoted line complains of; `--keep` leaves the cluster up for `kubectl logs`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if !facts.probe.pods.is_empty() {
        out.judged();
    }
    for failing in pods::failing(facts).into_iter().filter(|failing| failing.cause == Cause::Other) {
        let mut restarts = runtime::restarts(facts);
        let was_up = restarts
            .any(|(log, _)| log.workload == *failing.running.id() && log.container == failing.trouble.container);
        if failing.trouble.healed && (was_up || has_raced_own_crd(facts, failing.words)) {
            continue;
        }
        let finding = if failing.trouble.healed {
            failing.finding(facts, Severity::Warning, "crashed before it came up")
        } else {
            let finding = failing.finding(facts, Severity::Error, &what(failing.trouble));
            finding.symptom(Symptom::NotReady(failing.running.id().clone()))
        };
        out.report(finding.label("this container"));
    }
}

/// A pod whose image is on the node can start before the API server has taken up a CRD that was sent ahead of it.
fn has_raced_own_crd(facts: &Facts<'_>, words: &str) -> bool {
    let after = words.split_once("no matches for kind").map(|(_, after)| after);
    let kind = after.and_then(|after| after.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()));
    facts
        .stack
        .of_kind("CustomResourceDefinition")
        .any(|crd| kind.is_some() && crd.at("/spec/names/kind").str() == kind)
}

fn what(trouble: &ContainerTrouble) -> String {
    match (trouble.reason.as_str(), trouble.exit_code) {
        ("OOMKilled", _) => "is killed for exceeding its memory limit".into(),
        ("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName", _) => {
            "cannot get its image".into()
        }
        ("NotReady", _) => "runs, but never gets ready".into(),
        (_, Some(_))
            if trouble.message.contains("probe failed") && matches!(trouble.exit_code, Some(0 | 137 | 143)) =>
        {
            "is restarted because a probe fails".into()
        }
        ("StartError" | "ContainerCannotRun", _) | (_, None) => "cannot be started".into(),
        (_, Some(code)) => format!("exits with status {code}"),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
    };

    #[rstest]
    #[case(
        "starting\npanic: no config\n\ngoroutine 1 [running]:\nmain.onError()\n\t/src/error.go:12",
        "panic: no config"
    )]
    #[case("Traceback (most recent call last):\n  raise KeyError(key)\nKeyError: 'URL'", "KeyError: 'URL'")]
    #[case("E0102 10:00:00 1 main.go:4] no region set\nshutting down", "E0102 10:00:00 1 main.go:4] no region set")]
    #[case("usage: server PORT", "usage: server PORT")]
    #[case("", "Error")]
    fn the_telling_line_is_quoted(#[case] log: &str, #[case] line: &str) {
        let finding = CHECK.fires(&PodFixture::new(STACK).crashed("main", log));
        assert_eq!(finding.message, "container main of Deployment default/app exits with status 1");
        assert_eq!((finding.observed.unwrap().as_str(), finding.source.unwrap().line), (line, 9));
    }

    #[test]
    fn a_container_that_never_starts_is_told_in_the_kubelets_words() {
        let finding = CHECK.fires(&PodFixture::new(STACK).waiting("ErrImageNeverPull", "image is not present"));
        assert!(finding.message.ends_with("cannot get its image"));
        assert_eq!(finding.observed.unwrap(), "image is not present");
    }

    #[rstest]
    #[case("Till", Status::Warned)]
    #[case("Cart", Status::Passed)]
    fn a_crash_that_healed_is_a_warning_unless_it_raced_the_stacks_own_crd(#[case] kind: &str, #[case] status: Status) {
        let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: c}, spec: {names: {kind: Cart}}}";
        let log = format!(r#"{{"error":"no matches for kind \"{kind}\" in version"}}"#);
        let mut fixture = PodFixture::new(&format!("{STACK}\n---\n{crd}")).crashed("main", &log);
        fixture.0.probe.pods[0].troubles[0].healed = true;
        assert_eq!(CHECK.status(&fixture), status);
    }

    #[test]
    fn a_healthy_pod_passes() {
        assert_eq!(CHECK.status(&PodFixture::new(STACK)), Status::Passed);
    }
}
