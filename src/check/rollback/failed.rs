use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "rollback/failed",
    depth: Depth::Api,
    needs: Some(Phase::Rollback),
    reads: &[],
    summary: "Going back to the previous release fails",
    cause: "`helm rollback`, or applying the old manifests, is rejected or does not become Ready. Often a CRD has a \
            new stored version, or an immutable field was set. Users who meet a bug in the new release cannot leave \
            it.",
    remediation: "keep the old release installable over the new one, or say in the release notes that there is no way back",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.rollback else { return out.not_checked("the upgrade did not go through") };
    out.judged();
    if let Some(fault) = pass.first_fault() {
        let refused = pass.refusals.iter().filter(|refusal| !refusal.healed).map(|refusal| &refusal.object);
        let mut objects = refused.chain(pass.unsettled.iter().map(|unsettled| &unsettled.object)).cloned();
        let mut finding = Finding::warning("going back to the previous release fails").observed(fault);
        (finding.object, finding.related) = (objects.next(), objects.collect());
        out.report(finding);
    } else if let Some(reason) = facts.skipped_hook(&["pre-rollback", "post-rollback"], None) {
        out.not_checked(reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures},
        evidence::install::ApplyResult,
    };

    #[test]
    fn a_rejected_object_is_a_warning() {
        let mut evidence = fixtures::installed("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
        assert_eq!(CHECK.status(&evidence), Status::NotChecked);
        evidence.rollback = Some(ApplyResult::new(Phase::Rollback));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        evidence.rollback = Some(ApplyResult {
            refusals: vec![fixtures::refusal(&evidence, "a", "is invalid")],
            ..ApplyResult::new(Phase::Rollback)
        });
        assert_eq!(CHECK.status(&evidence), Status::Warned);
    }
}
