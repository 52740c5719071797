//! What the snapshot checks share.

use crate::{
    check::{Facts, Outcome},
    evidence::snapshot::SnapshotEvidence,
};

pub const REMEDIATION: &str = "if this is meant, accept it with --update-snapshots; if it varies from run to run, add it to \
                        the suite's `snapshots.ignore`";

/// The comparison, if one was made. A run that rewrites the snapshots has nothing to hold them to.
pub fn to_judge<'a>(facts: &'a Facts<'_>, out: &mut Outcome) -> Option<&'a SnapshotEvidence> {
    let comparison = facts.snapshot.as_ref().filter(|comparison| !comparison.updated)?;
    out.judged();
    Some(comparison)
}

/// An installed stack with one ConfigMap, and a comparison that `edit` makes from its id.
#[cfg(test)]
pub fn compared(edit: impl FnOnce(&mut SnapshotEvidence, crate::model::ObjectId)) -> crate::evidence::Evidence {
    let mut evidence = crate::check::fixtures::installed(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  mode: fast\n",
    );
    let mut comparison = SnapshotEvidence { dir: "accepted".into(), stored: 1, ..SnapshotEvidence::default() };
    edit(&mut comparison, crate::model::ObjectId::core("ConfigMap", "default", "c"));
    evidence.snapshot = Some(comparison);
    evidence
}
