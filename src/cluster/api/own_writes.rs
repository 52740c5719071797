//! Spares the server a costly listing of CRDs.
//!
//! A listing that must be current is read from etcd, and every schema decoded again. If this process alone writes CRDs,
//! the server's cache is current enough as soon as it holds the newest of those writes.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use crate::evidence::install::Resource;

const UNKNOWN: u64 = u64::MAX;

/// The version of the newest write to a CRD. Clones share it. By default it is unknown, and stays so.
#[derive(Clone, Debug)]
pub struct NewestDefinition(Arc<AtomicU64>);

impl Default for NewestDefinition {
    fn default() -> Self {
        Self(Arc::new(UNKNOWN.into()))
    }
}

impl NewestDefinition {
    /// For a new cluster whose CRDs are written only through handles that share this.
    pub fn tracked() -> Self {
        Self(Arc::default())
    }

    /// A write with no version, as a deletion is, ends the tracking.
    pub(super) fn note(&self, written: &Resource, version: Option<&str>) {
        if is_definition(written) {
            self.0.fetch_max(version.and_then(|version| version.parse().ok()).unwrap_or(UNKNOWN), Ordering::SeqCst);
        }
    }

    /// The version that a listing of this kind must have reached, if any less than the server's newest will do.
    pub(super) fn least_for(&self, listed: &Resource) -> Option<String> {
        let newest = self.0.load(Ordering::SeqCst);
        (is_definition(listed) && newest != UNKNOWN).then(|| newest.to_string())
    }
}

fn is_definition(resource: &Resource) -> bool {
    resource.group == "apiextensions.k8s.io"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::mirror::{DEFINITIONS, ROLES};

    #[test]
    fn only_crds_come_from_the_cache_and_only_while_every_write_is_known() {
        let (crds, roles) = (DEFINITIONS.resource("v1"), ROLES[0].resource("v1"));
        let (tracked, untracked) = (NewestDefinition::tracked(), NewestDefinition::default());
        for newest in [&tracked, &untracked] {
            newest.note(&crds, Some("70"));
            newest.note(&crds, Some("9"));
            newest.note(&roles, None);
        }
        assert_eq!(tracked.least_for(&crds).as_deref(), Some("70"));
        assert_eq!((tracked.least_for(&roles), untracked.least_for(&crds)), (None, None));
        tracked.note(&crds, None);
        tracked.note(&crds, Some("80"));
        assert_eq!(tracked.least_for(&crds), None);
    }
}
