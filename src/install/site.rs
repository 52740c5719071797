//! A cluster that is being installed on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    InstallError,
    error::answer,
    incidental::{is_copy_of, is_incidental},
    recorder::Recorder,
    tenants,
};
use crate::{
    cluster::{Api, Cluster, WriteOptions},
    evidence::sight::Sight,
    host::{Progress, Scratch},
    model::{Depth, Lineage, Object, ObjectId, Objects},
};

#[derive(Default)]
pub(super) struct Ledger {
    /// What was there before the stack.
    pub baseline: BTreeSet<ObjectId>,
    /// On a cluster of the user's, the UIDs of what the run made and of all that descends from it.
    pub descendants: BTreeSet<String>,
    /// There, the namespaces that are followed.
    pub namespaces: BTreeSet<String>,
    /// There, the namespaces and names of the Helm releases that the run found.
    pub releases_of_user: BTreeSet<(String, String)>,
    /// What the harness created before it had a baseline.
    pub early: BTreeSet<ObjectId>,
    /// The conflicts that the next apply of these objects will have.
    pub foreseen: BTreeMap<ObjectId, String>,
    pub made_namespaces: BTreeSet<String>,
    /// Custom resources that were waited for in vain, which is done once.
    pub outwaited: BTreeSet<ObjectId>,
    /// Whether anything but the harness writes to the cluster, so that any kind may appear.
    pub follows_all: bool,
    pub is_open: bool,
}

pub struct Site<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) api: Api,
    pub(super) recorder: Recorder,
    pub(super) progress: &'a Progress,
    pub(super) scratch: Scratch,
    /// One turn for each processor. A CRD keeps one busy, and more at a time would only hold the largest back.
    pub(super) turns: Semaphore,
    ledger: Mutex<Ledger>,
}

impl<'a> Site<'a> {
    /// `open_ended` says that something other than rendered manifests will write to the cluster.
    pub fn new(cluster: &'a Cluster, open_ended: bool, progress: &'a Progress) -> Result<Self, InstallError> {
        let api = cluster.access().api();
        let ledger = Mutex::new(Ledger { follows_all: open_ended, ..Ledger::default() });
        Ok(Self {
            cluster,
            recorder: Recorder::new(api.clone()),
            api,
            progress,
            scratch: Scratch::new("install")?,
            turns: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).max(2)),
            ledger,
        })
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn has_pods(&self) -> bool {
        self.cluster.depth() == Depth::Pods
    }

    /// Waits for the cluster, and takes all that is on it now as not the stack's.
    pub async fn open(&self) -> Result<(), InstallError> {
        self.cluster.ready().await?;
        self.recorder.catch_up(|_| true).await?;
        self.follow(&Objects::default()).await?;
        let present = self.recorder.objects();
        let mut ledger = self.ledger();
        ledger.baseline = present.iter().map(|o| o.id().clone()).filter(|id| !ledger.early.contains(id)).collect();
        if std::mem::replace(&mut ledger.is_open, true) {
            ledger.made_namespaces.clear();
        }
        Ok(())
    }

    /// Those of the objects that are not the stack's doing. Where others write too, that is all that cannot be traced to it.
    pub(super) fn foreign(&self, live: &Objects) -> BTreeSet<ObjectId> {
        let (mut ledger, none) = (self.ledger(), Objects::default());
        let mut foreign = ledger.baseline.clone();
        let Some(guard) = self.cluster.guard() else { return foreign };
        let lineage = Lineage::new(&none, live);
        for object in live {
            let is_known = |o: &Object| o.owners().chain([o.uid()]).any(|uid| ledger.descendants.contains(uid));
            if lineage.line(object).any(|ancestor| guard.has_made(ancestor) || is_known(ancestor)) {
                ledger.descendants.insert(object.uid().into());
            } else {
                foreign.insert(object.id().clone());
            }
        }
        foreign
    }

    /// Makes the namespaces that objects need and that do not exist. Where `expected` names one, that
    /// is the installer's custom and no fault.
    pub(super) async fn make_namespaces(&self, objects: &Objects, expected: Option<&str>) -> Result<(), InstallError> {
        let homes = objects.iter().filter_map(|object| object.id().home());
        let needed: BTreeSet<_> = homes.chain(expected.map(|name| ObjectId::core("Namespace", "", name))).collect();
        for id in needed.iter().filter(|id| !objects.contains(id) && self.recorder.get(id).is_none()) {
            let metadata = json!({"name": id.name, "labels": {"app.kubernetes.io/managed-by": "shakedown"}});
            let namespace = Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
            if answer(self.api.create(&namespace, WriteOptions::default()).await)?.is_ok() && expected != Some(&id.name)
            {
                self.ledger().made_namespaces.insert(id.name.clone());
            }
        }
        Ok(())
    }

    /// A pod is refused until its namespace has a default account, and a Job then waits long to try again.
    pub(super) async fn await_default_accounts(&self, objects: &[Object]) -> Result<(), InstallError> {
        let namespaces: BTreeSet<_> = objects.iter().filter_map(|object| object.id().home()).collect();
        self.recorder.catch_up(|resource| resource.kind == "Namespace").await?;
        let lacks_account = |namespace: &ObjectId| {
            let account = ObjectId::core("ServiceAccount", &namespace.name, "default");
            self.recorder.get(namespace).is_some_and(|namespace| !namespace.is_deleted())
                && self.recorder.follows(&account)
                && self.recorder.get(&account).is_none()
        };
        self.recorder.until(Duration::from_secs(30), || !namespaces.iter().any(lacks_account)).await;
        Ok(())
    }

    pub fn made_namespaces(&self) -> Vec<String> {
        self.ledger().made_namespaces.iter().cloned().collect()
    }

    /// The cluster as it is now.
    pub async fn live(&self) -> Result<Objects, InstallError> {
        // Otherwise nothing has been written since the last stage settled.
        if self.ledger().follows_all {
            self.follow(&Objects::default()).await?;
            if self.cluster.guard().is_some() {
                self.look_around().await?;
            }
            self.recorder.catch_up(|_| true).await?;
        }
        Ok(self.recorder.objects())
    }

    /// The cluster as it was last seen, for the evidence on a stack, and how much of it that is.
    pub fn seen(&self, stack: &Objects) -> (Objects, Sight) {
        let live = self.recorder.objects();
        match self.cluster.guard() {
            Some(_) => (tenants::narrowed(&live, stack, &self.foreign(&live)), self.recorder.sight()),
            None => (live, Sight::default()),
        }
    }

    /// Of the cluster's objects, those of the stack and those that its controllers made.
    pub fn resulting(&self, stack: &Objects) -> Objects {
        let live = self.recorder.objects();
        let (foreign, lineage) = (self.foreign(&live), Lineage::new(stack, &live));
        let is_copy = |object: &Object| {
            let id = ObjectId { namespace: "default".into(), ..object.id().clone() };
            foreign.contains(&id) && live.get(&id).is_some_and(|original| is_copy_of(object, original))
        };
        // An earlier run may have left the stack on a cluster of the user's.
        let is_of_stack =
            |object: &Object| self.cluster.guard().is_some() && lineage.shipped_ancestor(object).is_some();
        let is_new = |object: &Object| {
            (!foreign.contains(object.id()) || is_of_stack(object)) && !is_incidental(object) && !is_copy(object)
        };
        live.iter().filter(|object| stack.contains(object.id()) || is_new(object)).collect()
    }
}
