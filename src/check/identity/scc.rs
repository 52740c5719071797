use super::admitted::{is_about_ids, report_constraint};
use crate::{check::Check, model::Depth};

pub const CHECK: Check = Check {
    id: "identity/scc",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A pod asks for more than the OpenShift constraints of its account allow",
    cause: "By default OpenShift refuses privileged mode, added capabilities, the node's namespaces and ports, and \
            volumes of the node. The workload is accepted and never gets a pod.",
    remediation: "drop the setting, or let the account `use` a security context constraint that allows it",
    rule: |facts, out| report_constraint(facts, out, |refusal| !is_about_ids(refusal)),
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, stack_fixture::StackFixture},
        model::Profile,
    };

    fn demanding() -> StackFixture {
        StackFixture::sound()
            .with("drop: [ALL]", "add: [NET_ADMIN]")
            .with("secret: {secretName: tls}", "hostPath: {path: /}")
    }

    #[test]
    fn every_objection_is_in_one_finding() {
        let finding = CHECK.fires(&demanding().linted_under(Profile::Openshift));
        assert!(finding.message.ends_with("for hostPath, NET_ADMIN"), "{}", finding.message);
    }

    #[test]
    fn a_granted_constraint_allows_more() {
        let rule = "{apiGroups: [security.openshift.io], resources: ['*'], resourceNames: [privileged], verbs: [use]}";
        assert_eq!(CHECK.status(&demanding().granted(rule).linted_under(Profile::Openshift)), Status::Passed);
    }
}
