use crate::{
    check::{Check, Facts, Outcome, pods},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "identity/runs-as-root",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A process really runs as root",
    cause: "The image names no user and the pod asks for none, so the container breaks on clusters that forbid root. \
            If the pod promised another user, a setuid program broke the promise, and that is an error. A container \
            that asks for root, or is privileged, is taken at its word.",
    remediation: "give the image a numeric `USER`, and set `runAsNonRoot: true` and `allowPrivilegeEscalation: false`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for running in pods::running(facts) {
        if running.view.processes.is_empty() && running.pod.object.has_condition("Ready") {
            out.not_checked(running.why_unseen());
        }
        let mut seen = Vec::new();
        for process in &running.view.processes {
            out.judged();
            let container = &process.container;
            let setting = |key| running.security(container, key);
            let uid = setting("runAsUser").and_then(|uid| uid.int());
            let is_meant = uid == Some(0) || setting("privileged").is_some_and(|on| on.bool() == Some(true));
            if process.uid != 0 || is_meant || seen.contains(&container) {
                continue;
            }
            seen.push(container);
            let message = format!("container {container} of {} runs as root", running.id());
            let finding = if uid.is_some() || setting("runAsNonRoot").is_some_and(|on| on.bool() == Some(true)) {
                Finding::error(format!("{message}, though its pod says otherwise"))
            } else {
                Finding::warning(message)
            };
            out.report(
                finding.at(&running.place(container)).key(container).observed(format!("{} has UID 0", process.program)),
            );
        }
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
    #[case::by_default(PodFixture::new(STACK).running_as(0), Status::Warned)]
    #[case::against_its_word(PodFixture::new(STACK).given_uid(1000).running_as(0), Status::Failed)]
    #[case::on_purpose(PodFixture::new(STACK).given_uid(0).running_as(0), Status::Passed)]
    #[case::not_root(PodFixture::new(STACK).running_as(65532), Status::Passed)]
    fn the_real_uid_decides(#[case] fixture: PodFixture, #[case] status: Status) {
        assert_eq!(CHECK.status(&fixture), status);
    }
}
