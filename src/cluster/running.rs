//! The cluster as everything above this module sees it, whichever provider made it.

use std::{ops::Deref, sync::OnceLock, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::daemon::{self, Kept};
use crate::{
    client::{ApiError, Cache},
    evidence::{
        cluster::StandInLog,
        runtime::{Cause, Disturbance},
    },
    host::{Progress, timeouts},
    model::{ObjectId, Objects, Profile},
    provider::{self, Capabilities, ClusterError, ClusterRequest, Provider},
    stand_in::{StandIns, profile::Enforcer},
};

/// A running cluster, which dereferences to its [`Provider`]. Dropping it ends it.
pub struct Cluster {
    request: ClusterRequest,
    cache: Cache,
    /// From the start where no pods run; elsewhere once cert-manager is needed.
    stand_ins: OnceLock<StandIns>,
    enforcer: OnceLock<Enforcer>,
    disturbances: Mutex<Vec<Disturbance>>,
    provider: Box<dyn Provider>,
}

impl Deref for Cluster {
    type Target = dyn Provider;

    fn deref(&self) -> &Self::Target {
        &*self.provider
    }
}

/// A disturbance that lasts until this is dropped.
#[must_use]
pub struct Disturbing<'a> {
    cluster: &'a Cluster,
    cause: Cause,
    from: Timestamp,
}

impl Drop for Disturbing<'_> {
    fn drop(&mut self) {
        Disturbance { cause: self.cause, from: self.from, to: Timestamp::now() }
            .add_to(&mut self.cluster.disturbances.lock());
    }
}

/// What is left of a stopped cluster. Dropping it waits until that is gone.
pub struct Remains {
    _provider: Box<dyn Provider>,
}

impl Cluster {
    /// Returns as soon as CustomResourceDefinitions can be applied; anything else must wait for [`Cluster::ready`].
    pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<Self, ClusterError> {
        let (provider, egress) = provider::start(request, progress).await?;
        let (cache, mut stand_ins) = (Cache::new(provider.access().api()), OnceLock::new());
        if egress.is_some() {
            stand_ins = StandIns::start(provider.access(), &cache, egress)?.into();
        }
        Ok(Self {
            request: request.clone(),
            cache,
            stand_ins,
            enforcer: OnceLock::new(),
            disturbances: Mutex::default(),
            provider,
        })
    }

    /// The one copy of the cluster, which the installers, the probe and the stand-ins share.
    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    pub fn capabilities(&self) -> Capabilities {
        Capabilities::of(self.request.provider)
    }

    pub fn runs_pods(&self) -> bool {
        self.capabilities().runs_pods
    }

    /// Resolves only if a part of the cluster dies, or if its API server reads nothing from etcd for as long as `limit`.
    pub async fn died(&self, limit: Duration) -> ClusterError {
        let api = self.access().api();
        // Being told no is an answer too.
        let is_alive = |reply: Result<_, ApiError>| {
            reply.is_ok() || reply.is_err_and(|error| error.code().is_some_and(|code| code < 500))
        };
        let outage = async {
            let heartbeat = async || {
                while !is_alive(api.fetch("/api/v1/namespaces/default").await) {
                    sleep(timeouts().silence).await;
                }
            };
            while timeout(limit * 7 / 8, heartbeat()).await.is_ok() {
                sleep(limit / 8).await;
            }
        };
        tokio::select! {
            biased;
            death = self.provider.died() => death,
            () = outage => ClusterError::Timeout { what: "the API server or its etcd to answer again".into() },
        }
    }

    /// Plays cert-manager for a stage that is about to be applied, if it counts on one and none will run.
    ///
    /// Returns the objects whose kind only the stand-in serves. A cluster that the harness did not start is taken as it
    /// is: made-up CRDs would be in a real cert-manager's way.
    pub async fn serve_cert_manager(&self, stage: &Objects) -> Result<Vec<ObjectId>, ClusterError> {
        if !self.capabilities().is_disposable || !StandIns::are_needed_by(stage) {
            return Ok(Vec::new());
        }
        if self.stand_ins.get().is_none() {
            let _ = self.stand_ins.set(StandIns::start(self.access(), &self.cache, None)?);
        }
        self.stand_ins.wait().serve_kinds(stage).await
    }

    /// Returns once the stand-ins have acted on all that was written so far. The cache must hold the CRDs among that.
    pub async fn stand_ins_settled(&self) -> Result<(), ClusterError> {
        match self.stand_ins.get() {
            Some(stand_ins) => stand_ins.settled().await,
            None => Ok(()),
        }
    }

    /// Notes that the harness is giving the stack's containers cause to complain.
    pub fn disturb(&self, cause: Cause) -> Disturbing<'_> {
        Disturbing { cluster: self, cause, from: Timestamp::now() }
    }

    pub fn disturbances(&self) -> Vec<Disturbance> {
        self.disturbances.lock().clone()
    }

    pub fn stand_in_log(&self) -> StandInLog {
        self.stand_ins.get().map(StandIns::log).unwrap_or_default()
    }

    /// Puts the profile in force on `default` and on every namespace made from now on, but for the exempt ones.
    /// It returns the reason if this cluster cannot be held to the profile.
    pub async fn enforce_profile(&self) -> Result<Option<String>, ClusterError> {
        let ClusterRequest { profile, provider, .. } = self.request;
        let version = self.access().version;
        match profile {
            _ if profile == Profile::Default || self.enforcer.get().is_some() => return Ok(None),
            Profile::Restricted if version.minor < 23 => {
                return Ok(Some(format!("Pod Security admission needs Kubernetes 1.23, and this is {version}")));
            }
            _ => self.ready().await?,
        }
        let Some(callback) = self.provider.listen().await? else {
            return Ok(Some(format!("the {provider} provider cannot hold a cluster to the {profile} profile")));
        };
        let _ = self.enforcer.set(Enforcer::start(self.access(), &self.cache, &self.request, callback).await?);
        Ok(None)
    }

    /// Leaves the cluster up, with its stand-ins and profile, until `shakedown clean`. Only the `shakedown` program
    /// may call this, as it starts a copy of itself.
    pub async fn keep(&self) -> Result<Kept, ClusterError> {
        self.ready().await?;
        self.provider.keep().await?;
        daemon::hand_over(self.provider.scratch(), self.access(), self.stand_ins.get(), self.enforcer.get()).await
    }

    /// Ends the cluster, unless it was kept. Its folder goes when this value is dropped.
    pub async fn stop(&self) -> Result<(), ClusterError> {
        if self.provider.scratch().is_kept() { Ok(()) } else { self.provider.stop().await }
    }

    /// Lets the caller do other work while a stopped cluster's processes end.
    pub fn into_remains(self) -> Remains {
        Remains { _provider: self.provider }
    }
}
