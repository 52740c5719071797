use super::comparison;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "snapshot/removed",
    depth: Depth::Api,
    needs: Some(Phase::Snapshot),
    reads: Check::STATE,
    summary: "A resource that has a snapshot is no longer made",
    cause: "The release dropped or renamed the object, or the controller that made it no longer does.",
    remediation: comparison::REMEDIATION,
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for drift in comparison::to_judge(facts, out).iter().flat_map(|comparison| &comparison.removed) {
        // The refusal is the finding, and accepting the loss would be the wrong fix.
        if facts.refusals().any(|refusal| refusal.object == drift.object) {
            out.not_checked("objects that the API server refused cannot be compared with their snapshots");
            continue;
        }
        if let Some(reason) = facts.snapshot.as_ref().and_then(|comparison| comparison.partial.as_ref()) {
            out.not_checked(format!("{reason}, so a snapshot may have no resource for that"));
            continue;
        }
        let finding = Finding::error(format!("{} has a snapshot, and is not on the cluster", drift.object));
        out.report(finding.about(&drift.object).source(drift.source.clone()).label("gone"));
    }
}

#[cfg(test)]
mod tests {
    use super::{comparison::compared, *};
    use crate::{
        check::{Status, fixtures},
        evidence::snapshot::Drift,
    };

    #[test]
    fn a_missing_object_is_reported_unless_it_was_refused() {
        let mut evidence = compared(|c, object| {
            c.removed.push(Drift { object, source: None, changes: Vec::new(), notes: Vec::new() })
        });
        assert_eq!(CHECK.fires(&evidence).object.unwrap().name, "c");
        let refusal = fixtures::refusal(&evidence, "c", "no");
        evidence.install.as_mut().unwrap().refusals.push(refusal);
        assert_eq!(CHECK.status(&evidence), Status::NotChecked);
    }

    #[test]
    fn a_complete_cluster_passes() {
        assert_eq!(CHECK.status(&compared(|_, _| {})), Status::Passed);
    }
}
