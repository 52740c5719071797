//! What a step can and cannot tell at depth `api`, where nothing of the stack runs.

use super::{
    context::{Attempt, World},
    error::Stop,
};
use crate::{
    client::ApiError,
    evidence::Resource,
    model::{
        Objects, Status,
        rbac::{self, Request},
    },
};

const HOW: &str = "run with --cluster native, kind or k3s";

/// Whether the API server says that it could not call a webhook, as opposed to the webhook saying no.
pub fn is_failed_call(error: &ApiError) -> bool {
    error.status().is_some_and(Status::is_failed_webhook_call)
}

/// Whether a webhook could not be called only because no stand-in can play it, as one with a URL.
pub fn is_beyond_depth(error: &ApiError) -> bool {
    error.to_string().contains("not reachable at depth api")
}

impl World<'_> {
    /// Does a write, and tells whether a stand-in answered in place of one of the stack's webhooks.
    pub async fn watched<T>(&self, write: impl Future<Output = Result<T, ApiError>>) -> (Result<T, ApiError>, bool) {
        if self.runs_pods() {
            return (write.await, false);
        }
        let _turn = self.turn.lock().await;
        let before = self.cluster.stand_in_log().calls;
        let result = write.await;
        // A call that fails shows the stack's own wiring, stand-in or not.
        let answered = self.cluster.stand_in_log().calls > before && !result.as_ref().is_err_and(is_failed_call);
        let beyond = result.as_ref().is_err_and(is_beyond_depth);
        (result, answered || beyond)
    }

    /// Whether a workload, if it ran, would be allowed one of these verbs on a kind.
    pub async fn controller_may(&self, verbs: &[&str], resource: &Resource) -> Result<bool, Stop> {
        let actors = self.actors.get_or_try_init(|| self.list_actors()).await?;
        let requests = verbs.iter().map(|verb| Request::new(verb, &resource.group, &resource.plural));
        let powers = rbac::Powers::of(actors, actors);
        Ok(requests.into_iter().any(|request| powers.allow(request)))
    }

    async fn list_actors(&self) -> Result<Objects, ApiError> {
        let workloads = ["Deployment", "StatefulSet", "DaemonSet"].map(|kind| ("apps/v1", kind));
        let roles = ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]
            .map(|kind| ("rbac.authorization.k8s.io/v1", kind));
        let mut actors = Objects::default();
        for (version, kind) in workloads.into_iter().chain(roles).chain([("batch/v1", "Job")]) {
            actors.extend(
                self.api.list(&self.api.resource(version, kind).await?, "", &Default::default()).await?.objects,
            );
        }
        Ok(actors)
    }
}

impl Attempt<'_, '_> {
    pub fn not_checked(&self, because: &str) -> Stop {
        Stop::NotChecked(format!("`{}` {because}: {HOW}", self.record.title))
    }

    pub fn reached_stand_in(&self) -> Stop {
        self.not_checked("reaches a stand-in for the stack's webhook")
    }

    pub fn waits_on_controller(&self) -> Stop {
        self.not_checked("waits on the stack's controller")
    }

    pub fn need_pods(&self) -> Result<(), Stop> {
        if self.world.runs_pods() { Ok(()) } else { Err(self.not_checked("needs running pods")) }
    }
}
