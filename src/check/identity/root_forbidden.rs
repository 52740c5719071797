use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Symptom},
};

pub const CHECK: Check = Check {
    id: "identity/root-forbidden",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A container asks for UID 0 under `runAsNonRoot`",
    cause: "A container inherits each of the two settings from its pod. The API server accepts the contradiction, and \
            the kubelet then refuses to start the container.",
    remediation: "run the container as another user, or give it `runAsNonRoot: false`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads() {
        let id = workload.object.id();
        for container in workload.all_containers().filter(|c| workload.security(c, "runAsNonRoot").bool() == Some(true))
        {
            out.judged();
            let (name, user) = (container.get("name").text(), workload.security(&container, "runAsUser"));
            if user.int() == Some(0) {
                let finding =
                    Finding::error(format!("container {name} of {id} never starts: it must and must not be root"));
                out.report(
                    finding.at(&user).label("against runAsNonRoot").key(name).explains(Symptom::NotReady(id.clone())),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("runAsUser: 0", Status::Failed)]
    #[case("runAsUser: 7", Status::Passed)]
    #[case("runAsUser: 0, runAsNonRoot: false", Status::NotApplicable)]
    fn the_pods_setting_is_inherited(#[case] setting: &str, #[case] expected: Status) {
        assert_eq!(
            CHECK.status(&StackFixture::sound().with("allowPrivilegeEscalation: false", setting).linted()),
            expected
        );
    }
}
