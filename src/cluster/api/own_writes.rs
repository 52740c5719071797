//! Spares the server the listings that would only tell the harness what it wrote itself.
//!
//! Where this process alone writes the stack, a copy of a kind is current as soon as it holds the newest of those
//! writes. What Kubernetes' controllers write in response may be still to come, but so it may after a listing.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::evidence::install::Resource;

const UNKNOWN: u64 = u64::MAX;

/// By group and kind.
type Versions = HashMap<(String, String), u64>;

/// The version of the newest write to each kind. Clones share it. By default nothing is known, and that stays so.
#[derive(Clone, Debug, Default)]
pub struct OwnWrites(Arc<Mutex<Option<Versions>>>);

impl OwnWrites {
    /// For a new cluster whose stack is written only through handles that share this.
    pub fn tracked() -> Self {
        Self(Arc::new(Some(Versions::new()).into()))
    }

    pub(super) fn note(&self, written: &Resource, version: &str) {
        if let Some(versions) = &mut *self.versions() {
            let newest = versions.entry((written.group.clone(), written.kind.clone())).or_default();
            *newest = version.parse().unwrap_or(UNKNOWN).max(*newest);
        }
    }

    /// A deletion tells no version, so it ends the tracking of its kind, and of all where it takes others along.
    pub(super) fn note_deletion(&self, of: &Resource) {
        match of.kind.as_str() {
            "Namespace" | "CustomResourceDefinition" => *self.versions() = None,
            _ => self.note(of, ""),
        }
    }

    /// The version that a copy of this kind must have reached, if any less than the server's newest will do.
    pub(super) fn least_for(&self, read: &Resource) -> Option<u64> {
        let newest = self.versions().as_ref()?.get(&(read.group.clone(), read.kind.clone())).copied();
        Some(newest.unwrap_or_default()).filter(|newest| *newest != UNKNOWN)
    }

    fn versions(&self) -> MutexGuard<'_, Option<Versions>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::mirror::{DEFINITIONS, ROLES};

    #[test]
    fn a_version_is_enough_only_while_every_write_to_its_kind_is_known() {
        let (crds, roles) = (DEFINITIONS.resource("v1"), ROLES[0].resource("v1"));
        let (tracked, untracked) = (OwnWrites::tracked(), OwnWrites::default());
        for writes in [&tracked, &untracked] {
            writes.note(&crds, "70");
            writes.note(&crds, "9");
        }
        assert_eq!((tracked.least_for(&crds), tracked.least_for(&roles)), (Some(70), Some(0)));
        assert_eq!(untracked.least_for(&crds), None);
        tracked.note_deletion(&roles);
        tracked.note(&roles, "80");
        assert_eq!((tracked.least_for(&crds), tracked.least_for(&roles)), (Some(70), None));
        tracked.note_deletion(&crds);
        assert_eq!(tracked.least_for(&ROLES[1].resource("v1")), None);
    }
}
