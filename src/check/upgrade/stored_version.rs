use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Object, Phase},
};

pub const CHECK: Check = Check {
    id: "upgrade/stored-version-dropped",
    depth: Depth::Manifests,
    needs: Some(Phase::Upgrade),
    reads: &[],
    summary: "The new CRD drops a version that objects are stored in",
    cause: "The cluster remembers every version that was ever a CRD's storage version, and refuses a definition \
            that lacks one of them.",
    remediation: "keep the version, with `served: false` if need be, until a migration has cleared `status.storedVersions`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for new in facts.stack.of_kind("CustomResourceDefinition") {
        let Some(old) = facts.previous_stack.get(new.id()) else { continue };
        out.judged();
        let stored = stored_version(old);
        let versions = new.at("/spec/versions");
        let is_kept =
            versions.items().any(|version| version.get("name").text() == stored) || stored_version(new) == stored;
        let finding =
            Finding::error(format!("the upgrade is refused for {}, whose objects are stored as {stored}", new.name()));
        let finding = finding.at(&versions).label(format!("{stored} is missing"));
        if let Some(finding) = facts.confirmed(finding, new.id(), !is_kept, &["storedVersions"]) {
            out.report(finding);
        }
    }
}

fn stored_version(crd: &Object) -> &str {
    let stored = crd.storage_version();
    stored.map_or(crd.at("/spec/version"), |version| version.get("name")).text()
}

#[cfg(test)]
mod tests {
    use super::{super::rejection::upgrade, *};
    use crate::check::Status;

    fn crd(versions: &str) -> String {
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: a.b.c}}, spec: {{versions: [{versions}]}}}}"
        )
    }

    #[test]
    fn dropping_the_storage_version_is_an_error() {
        let finding = CHECK.fires(&upgrade(&crd("{name: v1beta1, storage: true}"), &crd("{name: v1, storage: true}")));
        assert_eq!(finding.label.as_deref(), Some("v1beta1 is missing"));
    }

    #[test]
    fn dropping_a_version_that_was_only_served_passes() {
        let evidence = upgrade(&crd("{name: v1beta1}, {name: v1, storage: true}"), &crd("{name: v1, storage: true}"));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }
}
