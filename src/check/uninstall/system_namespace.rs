use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Object},
};

pub const CHECK: Check = Check {
    id: "uninstall/system-namespace",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The stack ships a namespace that the API server never lets go",
    cause: "`kubectl delete` then fails with \"this namespace may not be deleted\", and a GitOps tool never finishes \
            removing the stack. kustomize makes one when `namespace` renames the base's Namespace. The harness \
            itself deletes nothing that was there before the install.",
    remediation: "leave the Namespace out, and set its labels with `kubectl label`",
    rule,
};

const IMMORTAL: [&str; 3] = ["default", "kube-public", "kube-system"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for namespace in facts.stack.of_kind("Namespace") {
        out.judged();
        if IMMORTAL.contains(&namespace.name()) && !is_kept(namespace) {
            let finding = Finding::warning(format!("plain kubectl fails to delete {}", namespace.id()));
            out.report(finding.at(&namespace.at("/metadata/name")).label("belongs to the cluster"));
        }
    }
}

/// Whether Helm, Flux or Argo CD is told to leave it.
fn is_kept(namespace: &Object) -> bool {
    const FLUX: &str = "kustomize.toolkit.fluxcd.io/prune";
    namespace.is_kept_by_helm()
        || namespace.annotation(FLUX).or(namespace.labels().get(FLUX)).text() == "disabled"
        || namespace.annotation("argocd.argoproj.io/sync-options").text().contains("Delete=false")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("kube-system", Status::Warned)]
    #[case("kube-system, labels: {kustomize.toolkit.fluxcd.io/prune: disabled}", Status::Passed)]
    #[case("kube-flannel", Status::Passed)]
    fn only_the_clusters_own_count(#[case] name: &str, #[case] expected: Status) {
        let namespace = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}");
        assert_eq!(CHECK.status(&fixtures::linted(&namespace)), expected);
    }
}
