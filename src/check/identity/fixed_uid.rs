use super::admitted::{is_about_ids, report_constraint};
use crate::{check::Check, model::Depth};

pub const CHECK: Check = Check {
    id: "identity/fixed-uid",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A pod names a UID or fsGroup outside the range of its OpenShift namespace",
    cause: "OpenShift gives every namespace its own block of numbers, and refuses pods that ask for others. The workload \
            is accepted and never gets a pod.",
    remediation: "leave `runAsUser` and `fsGroup` out and keep `runAsNonRoot: true`, or let the account use nonroot-v2",
    rule: |facts, out| report_constraint(facts, out, is_about_ids),
};

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, stack_fixture::StackFixture},
        model::Profile,
    };

    #[rstest]
    #[case("runAsUser: 1000", Profile::Openshift, Status::Failed)]
    #[case("fsGroup: 5001", Profile::Openshift, Status::Failed)]
    #[case("runAsUser: 5001", Profile::Openshift, Status::Passed)]
    #[case("runAsUser: 1000", Profile::Restricted, Status::NotApplicable)]
    fn numbers_must_be_the_namespaces(#[case] setting: &str, #[case] profile: Profile, #[case] expected: Status) {
        let fixture = StackFixture::sound()
            .with("{name: shop}", "{name: shop, annotations: {openshift.io/sa.scc.uid-range: 5000/100}}")
            .with("runAsNonRoot: true", setting);
        assert_eq!(CHECK.status(&fixture.linted_under(profile)), expected);
    }
}
