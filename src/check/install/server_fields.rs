use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{Depth, Finding},
};

pub const CHECK: Check = Check {
    id: "install/server-fields",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An object was exported from a cluster, and still has that cluster's fields",
    cause: "`kubectl get -o yaml` prints a `uid`, a `resourceVersion` and more. With them, server-side apply is refused \
            on any other cluster, and so is a second client-side apply. This tool drops them in order to go on.",
    remediation: "remove `uid`, `resourceVersion`, `managedFields` and `ownerReferences` from the manifest",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let stages = facts.stages.iter().filter(|stage| matches!(stage.installer, Installer::Manifests(_)));
    for object in stages.flat_map(|stage| &stage.objects) {
        out.judged();
        let Some(pointer) = object.origin().and_then(|origin| origin.exported_by.as_ref()) else { continue };
        let message = format!("kubectl fails on {}, which has fields of the cluster it was exported from", object.id());
        out.report(Finding::warning(message).at(&object.at(pointer)).label("set by a server").alike_in(()));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::fixtures;

    #[rstest]
    #[case("uid: '1'", &[5])]
    #[case("resourceVersion: '7'", &[5])]
    #[case("managedFields: [{manager: a}]", &[5])]
    #[case("creationTimestamp: null", &[])]
    fn only_what_a_server_refuses_counts(#[case] field: &str, #[case] lines: &[u32]) {
        let evidence = fixtures::linted(&format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  {field}"));
        assert_eq!(Vec::from_iter(CHECK.findings(&evidence).into_iter().map(|f| f.source.unwrap().line)), lines);
    }
}
