//! Which of a cluster's objects are the stack's doing.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::{InstallError, tenants, watchlist::Watchlist};
use crate::{
    client::{Api, Kind},
    cluster::Cluster,
    evidence::{Writers, sight::Sight},
    model::{Lineage, Object, ObjectId, Objects},
};

pub struct Inventory<'a> {
    cluster: &'a Cluster,
    pub(super) watchlist: Watchlist<'a>,
    pub(super) known: Mutex<Known>,
}

#[derive(Default)]
pub(super) struct Known {
    /// What was there before the stack.
    baseline: BTreeSet<ObjectId>,
    /// What the stack had on the cluster before that was taken.
    pub made_early: BTreeSet<ObjectId>,
    /// On a cluster of the user's, the UIDs of what the run made and of all that descends from it.
    descendants: BTreeSet<String>,
    /// The namespaces that are there only because the harness made them for the stack.
    pub made_namespaces: BTreeSet<ObjectId>,
    writers: Writers,
}

impl<'a> Inventory<'a> {
    pub(super) fn new(cluster: &'a Cluster, api: &Api, open_ended: bool) -> Self {
        Self { cluster, watchlist: Watchlist::new(cluster, api.clone(), open_ended), known: Mutex::default() }
    }

    /// Waits for the cluster, and takes all that is on it now as not the stack's.
    pub async fn take_baseline(&self) -> Result<(), InstallError> {
        // CRDs are dear to list, and a starting server makes none.
        self.cluster.cache().catch_up(|resource| Kind::CRD.matches(resource)).await?;
        self.cluster.ready().await?;
        self.cluster.cache().catch_up(|resource| !Kind::CRD.matches(resource)).await?;
        self.watchlist.follow(&Objects::default()).await?;
        let mut known = self.known.lock();
        let early = std::mem::take(&mut known.made_early);
        let is_early = |id: &ObjectId| early.contains(id) || id.namespace_id().is_some_and(|id| early.contains(&id));
        known.baseline =
            self.cluster.cache().objects().iter().map(|o| o.id().clone()).filter(|id| !is_early(id)).collect();
        known.made_namespaces.clear();
        Ok(())
    }

    /// Learns from the audit log who has written so far.
    pub(super) async fn read_writers(&self) -> Result<Writers, InstallError> {
        let writers = Writers { of_user: self.cluster.audit_log().await?.map(|log| log.managers_of_users) };
        self.known.lock().writers = writers.clone();
        Ok(writers)
    }

    pub fn writers(&self) -> Writers {
        self.known.lock().writers.clone()
    }

    /// Those of the objects that are not the stack's doing. Where others write too, that is all that cannot be traced to it.
    pub fn foreign(&self, live: &Objects) -> BTreeSet<ObjectId> {
        let (mut known, none) = (self.known.lock(), Objects::default());
        let mut foreign = known.baseline.clone();
        let Some(guard) = self.cluster.guard() else { return foreign };
        let lineage = Lineage::new(&none, live);
        for object in live {
            let is_known = |o: &Object| o.owners().chain([o.uid()]).any(|uid| known.descendants.contains(uid));
            if lineage.line(object).any(|ancestor| guard.has_made(ancestor) || is_known(ancestor)) {
                known.descendants.insert(object.uid().into());
            } else {
                foreign.insert(object.id().clone());
            }
        }
        foreign
    }

    /// Brings the cache up to date with what others than the harness's own installer have written.
    pub async fn refresh(&self) -> Result<(), InstallError> {
        Ok(self.watchlist.refresh().await?)
    }

    /// The cluster as it was last seen, for the evidence on a stack, and how much of it that is.
    pub fn seen(&self, stack: &Objects) -> (Objects, Sight) {
        let (live, sight) = (self.cluster.cache().objects(), self.cluster.cache().sight());
        match self.cluster.guard() {
            Some(_) => (tenants::narrowed(&live, stack, &self.foreign(&live)), sight),
            None => (live, Sight { only: None, ..sight }),
        }
    }

    /// Of the cluster's objects, those of the stack and those that its controllers made.
    pub fn resulting(&self, stack: &Objects) -> Objects {
        let (live, writers) = (self.cluster.cache().objects(), self.writers());
        let (foreign, lineage) = (self.foreign(&live), Lineage::new(stack, &live));
        let is_copy = |object: &Object| {
            let id = ObjectId { namespace: "default".into(), ..object.id().clone() };
            foreign.contains(&id) && live.get(&id).is_some_and(|original| writers.is_copy_of(object, original))
        };
        // An earlier run may have left the stack on a cluster of the user's.
        let is_of_stack =
            |object: &Object| self.cluster.guard().is_some() && lineage.shipped_ancestor(object).is_some();
        let is_new = |object: &Object| {
            (!foreign.contains(object.id()) || is_of_stack(object))
                && !writers.is_incidental(object)
                && !is_copy(object)
        };
        live.iter().filter(|object| stack.contains(object.id()) || is_new(object)).collect()
    }
}
