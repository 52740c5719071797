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
};
use crate::{
    cluster::{Api, Cluster, WriteOptions},
    evidence::install::Resource,
    host::{Progress, Scratch},
    model::{Depth, Object, ObjectId, Objects},
};

/// What settling and the checks look at, whatever the stack holds.
const ALWAYS_FOLLOWED: [(&str, &[&str]); 7] = [
    ("v1", &["Namespace", "Pod", "Event", "Service", "ServiceAccount", "Secret", "ConfigMap"]),
    ("apps/v1", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"]),
    ("batch/v1", &["Job"]),
    ("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]),
    ("admissionregistration.k8s.io/v1", &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
    ("apiregistration.k8s.io/v1", &["APIService"]),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
];

#[derive(Default)]
pub(super) struct Ledger {
    /// What was there before the stack.
    pub baseline: BTreeSet<ObjectId>,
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

    /// Has the recorder follow the kinds of these objects.
    pub(super) async fn follow(&self, objects: &Objects) -> Result<(), InstallError> {
        let fixed = ALWAYS_FOLLOWED.iter().flat_map(|(version, kinds)| kinds.iter().map(move |kind| (*version, *kind)));
        let mut resources = Vec::new();
        for (api_version, kind) in fixed {
            resources.extend(answer(self.api.resource(api_version, kind).await)?);
        }
        let mut others = if self.ledger().follows_all { self.api.resources().await? } else { Vec::new() };
        let used: BTreeSet<_> =
            objects.iter().map(|object| (object.api_version(), object.id().kind.as_str())).collect();
        for (api_version, kind) in used {
            others.extend(answer(self.api.resource(api_version, kind).await)?);
        }
        // These groups only show objects of other groups a second time.
        others.retain(|resource| resource.group != "events.k8s.io");
        for resource in others {
            resources.extend(self.as_stored(resource).await?);
        }
        Ok(self.recorder.follow(resources).await?)
    }

    /// The same kind in the group and version that need no conversion.
    async fn as_stored(&self, resource: Resource) -> Result<Option<Resource>, InstallError> {
        let group = resource.id("", "").group;
        let name = format!("{}.{}", resource.plural, resource.group);
        let definition =
            self.recorder.get(&ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name));
        let stored = definition.and_then(|crd| {
            let stored =
                crd.at("/spec/versions").items().find(|version| version.get("storage").bool() == Some(true))?;
            (stored.get("served").bool() == Some(true)).then(|| stored.get("name").text().to_owned())
        });
        if group == resource.group && stored.is_none() {
            return Ok(Some(resource));
        }
        let api_version = format!("{group}/{}", stored.unwrap_or(resource.version));
        Ok(answer(self.api.resource(&api_version, &resource.kind).await)?.ok())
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
            self.recorder.get(namespace).is_some_and(|namespace| !namespace.is_deleted())
                && self.recorder.get(&ObjectId::core("ServiceAccount", &namespace.name, "default")).is_none()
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
            self.recorder.catch_up(|_| true).await?;
        }
        Ok(self.recorder.objects())
    }

    /// Of the cluster's objects, those of the stack and those that its controllers made.
    pub fn resulting(&self, stack: &Objects) -> Objects {
        let (live, ledger) = (self.recorder.objects(), self.ledger());
        let is_copy = |object: &Object| {
            let id = ObjectId { namespace: "default".into(), ..object.id().clone() };
            ledger.baseline.contains(&id) && live.get(&id).is_some_and(|original| is_copy_of(object, original))
        };
        let is_new =
            |object: &Object| !ledger.baseline.contains(object.id()) && !is_incidental(object) && !is_copy(object);
        live.iter().filter(|object| stack.contains(object.id()) || is_new(object)).collect()
    }
}
