use crate::{
    check::{
        Check, Facts, Outcome,
        pods::{self, Cause},
    },
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "identity/image-user",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "`runAsNonRoot` meets an image whose user is root, or has only a name",
    cause: "The kubelet starts such a container only if it can tell from a number that the user is not root. \
            OpenShift gives every pod a UID, so a stack that is tested only there fails everywhere else.",
    remediation: "give the image a numeric `USER` other than 0, or set `runAsUser`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if !facts.probe.pods.is_empty() {
        out.judged();
    }
    for failing in pods::failing(facts).into_iter().filter(|failing| failing.cause == Cause::ImageUser) {
        let what = "is never started: it must not be root, and its image has no other numeric user";
        out.report(failing.finding(facts, Severity::Error, what).label("this container"));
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
    #[case("container has runAsNonRoot and image will run as root", Status::Failed)]
    #[case("container has runAsNonRoot and image has non-numeric user (app), cannot verify user", Status::Failed)]
    #[case("secret \"db\" not found", Status::Passed)]
    fn the_kubelets_words_decide(#[case] message: &str, #[case] status: Status) {
        assert_eq!(CHECK.status(&PodFixture::new(STACK).waiting("CreateContainerConfigError", message)), status);
    }
}
