//! What the shakes share.

use std::time::Duration;

use crate::{
    client::Api,
    cluster::Cluster,
    evidence::{Evidence, Resource, install::NotReadyObject, probe::WebhookCall},
    install::{InstallError, Settler, Target},
    model::{Object, Objects},
    probe::{self, Subject},
};

const MANAGER: &str = "shakedown-resilience";

pub struct Rig<'a> {
    pub(super) target: &'a Target<'a>,
    pub(super) cluster: &'a Cluster,
    pub(super) api: Api,
    pub(super) stack: Objects,
    /// No wait is longer.
    pub(super) limit: Duration,
    served: &'a [Resource],
    /// The probe's calls, and what the install left broken. Neither is waited for again.
    calls: &'a [WebhookCall],
    pub(super) broken: &'a [NotReadyObject],
}

impl<'a> Rig<'a> {
    pub fn new(target: &'a Target<'a>, evidence: &'a Evidence, limit: Duration) -> Self {
        Self {
            target,
            cluster: target.cluster,
            api: target.cluster.access().api().as_manager(MANAGER),
            stack: evidence.stack(),
            limit,
            served: &evidence.served,
            calls: &evidence.probe.hooks,
            broken: evidence.install.as_ref().map_or(&[], |pass| &pass.unsettled),
        }
    }

    /// What is on the cluster by this run's doing. Nothing else is shaken.
    pub(super) fn own(&self) -> Objects {
        let live = self.cluster.cache().objects();
        let foreign = self.target.inventory.foreign(&live);
        live.iter().filter(|object| !foreign.contains(object.id()) && !object.is_deleted()).collect()
    }

    /// Waits until `is_done` holds, for `patience` at most.
    pub(super) async fn until(&self, patience: Duration, is_done: impl FnMut() -> bool) -> bool {
        self.cluster.cache().wait(patience.min(self.limit)).until(is_done).await
    }

    /// Whether the cache no longer holds this very object.
    pub(super) fn is_gone(&self, object: &Object) -> bool {
        self.cluster.cache().get(object.id()).is_none_or(|now| now.uid() != object.uid())
    }

    /// Waits for the stack's workloads, and returns those that do not get ready.
    pub(super) async fn recovered(&self) -> Vec<NotReadyObject> {
        Settler::recover(self.target, &self.stack, self.broken, self.limit).await
    }

    pub(super) async fn call_hooks(&self) -> Result<Vec<WebhookCall>, InstallError> {
        let Self { cluster, api, stack, served, calls: earlier, .. } = self;
        let live = &self.target.inventory.seen(stack).0;
        Ok(probe::call_hooks(Subject { cluster, api, stack, live, served, earlier }).await?)
    }
}

/// The condition by which a custom resource says whether it is ready.
pub(super) fn readiness(resource: &Object) -> Option<&'static str> {
    ["Ready", "Available"].into_iter().find(|name| resource.condition(name).is_some())
}

/// Whether it is a custom resource that a user made, and not a controller for another.
pub(super) fn is_users_resource(object: &Object) -> bool {
    !object.id().is_built_in() && !object.id().is_cert_manager() && object.owners().next().is_none()
}
