//! Hears of a large CRD's conflict ahead of the second install, while a processor is idle.
//!
//! An apply that conflicts is sent twice: as it is, for the server's words, and then by force. Where an injected CA
//! makes the conflict certain, a dry run gets the same words, and the second install goes by force at once.

use std::collections::BTreeSet;

use super::{InstallError, Prepared, Site, error::answer, send::conflict_of};
use crate::{
    cluster::WriteOptions,
    evidence::Installer,
    model::{ApplyMode, Object},
};

impl Site<'_> {
    /// Only where no pods run, since a real controller could change a CRD in the meantime.
    pub async fn rehearse(&self, stages: &[Prepared]) -> Result<(), InstallError> {
        let mut seen = BTreeSet::new();
        for Prepared { stage, .. } in stages.iter().filter(|_| !self.has_pods()) {
            // What a stage finds depends on the stages before it.
            if stage.installer != Installer::Manifests(ApplyMode::ServerSide) {
                break;
            }
            let is_due = |crd: &&Object| crd.is("CustomResourceDefinition") && seen.insert(crd.id().clone());
            let due: Vec<_> = stage.objects.iter().filter(is_due).collect();
            for crd in due.into_iter().filter(|crd| self.replaced_bundle(crd).is_some()) {
                let options = WriteOptions { dry_run: true, brief: true, force: false };
                let result = self.api.apply(crd, options).await;
                self.ledger().foreseen.extend(conflict_of(&result).map(|words| (crd.id().clone(), words)));
                _ = answer(result)?;
            }
        }
        Ok(())
    }
}
