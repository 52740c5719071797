use super::moved;
use crate::{check::Check, evidence::chart::Move, model::Depth};

pub const CHECK: Check = Check {
    id: "install/release-namespace",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A chart works in one namespace only",
    cause: "It is rendered again for another namespace, and a check then finds what it does not find otherwise. \
            Mostly a subject, a webhook or a certificate has the namespace written out. A chart whose values name \
            its namespace is left alone.",
    remediation: "use `.Release.Namespace`",
    rule: |facts, out| moved::compare(facts, out, &[Move::OtherNamespace]),
};

#[cfg(test)]
mod tests {
    use super::{super::moved::sample::moved, *};
    use crate::check::Status;

    #[test]
    fn a_subject_must_move_with_its_account() {
        let chart = |home: &str, subject: &str| {
            format!(
                "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: clerk, namespace: {home}}}}}\n---\n\
         {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: a}}, subjects: [{{kind: ServiceAccount, name: clerk, namespace: {subject}}}]}}"
            )
        };
        let status = |subject| {
            CHECK.status(&moved(Move::OtherNamespace, &chart("default", "default"), &chart("other", subject)))
        };
        assert_eq!((status("default"), status("other")), (Status::Warned, Status::Passed));
    }
}
