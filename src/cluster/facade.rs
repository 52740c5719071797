//! The cluster as everything above this module sees it, whichever provider made it.

use std::{path::Path, sync::OnceLock};

use super::{
    Access, AuditLog, ClusterError, ClusterRequest, Guard, Provider, Stream,
    control_plane::ControlPlane,
    keeper::{self, Kept},
    profile::Enforcer,
    stand_in::StandIns,
};
use crate::{
    evidence::cluster::{LoadedImage, StandInLog},
    host::Progress,
    model::{Depth, Objects, Profile, ProviderKind},
};

/// A running cluster. Dropping it ends it.
pub struct Cluster {
    request: ClusterRequest,
    /// From the start where no pods run; elsewhere once cert-manager is needed.
    stand_ins: OnceLock<StandIns>,
    enforcer: OnceLock<Enforcer>,
    provider: Box<dyn Provider>,
}

/// What is left of a stopped cluster. Dropping it waits until that is gone.
pub struct Remains {
    _provider: Box<dyn Provider>,
}

impl Cluster {
    /// Returns as soon as CustomResourceDefinitions can be applied; anything else must wait for [`Cluster::ready`].
    pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<Self, ClusterError> {
        let mut stand_ins = OnceLock::new();
        let provider: Box<dyn Provider> = match request.provider {
            ProviderKind::ControlPlane => {
                let (provider, egress) = ControlPlane::start(request, progress).await?;
                stand_ins = StandIns::start(provider.access(), Some(egress))?.into();
                Box::new(provider)
            }
            #[cfg(target_os = "linux")]
            ProviderKind::Native => Box::new(super::native::Native::start(request, progress).await?),
            ProviderKind::Kind => Box::new(super::kind::start(request, progress).await?),
            ProviderKind::K3s => Box::new(super::k3s::start(request, progress).await?),
            ProviderKind::Kubeconfig => Box::new(super::kubeconfig::Existing::start(request, progress).await?),
            #[cfg(not(target_os = "linux"))]
            provider => {
                return Err(ClusterError::Unsupported { provider, what: super::ONLY_ON_LINUX });
            }
        };
        Ok(Self { request: request.clone(), stand_ins, enforcer: OnceLock::new(), provider })
    }

    pub fn access(&self) -> &Access {
        self.provider.access()
    }

    /// See [`Provider::guard`].
    pub fn guard(&self) -> Option<&Guard> {
        self.provider.guard()
    }

    pub fn depth(&self) -> Depth {
        self.request.provider.depth()
    }

    /// See [`Provider::ready`].
    pub async fn ready(&self) -> Result<(), ClusterError> {
        self.provider.ready().await
    }

    /// See [`Provider::load_image`].
    pub async fn load_image(&self, archive: &Path) -> Result<Vec<LoadedImage>, ClusterError> {
        self.provider.load_image(archive).await
    }

    /// See [`Provider::dial_node_port`].
    pub async fn dial_node_port(&self, port: u16) -> Result<Box<dyn Stream>, ClusterError> {
        self.provider.dial_node_port(port).await
    }

    /// See [`Provider::audit_log`].
    pub async fn audit_log(&self) -> Result<Option<AuditLog>, ClusterError> {
        self.provider.audit_log().await
    }

    /// See [`Provider::restart_controllers`].
    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        self.provider.restart_controllers().await
    }

    /// Whether a garbage collector has run from the start.
    pub fn collects_garbage(&self) -> bool {
        self.request.needs_accounting
    }

    /// See [`Provider::died`].
    pub async fn died(&self) -> ClusterError {
        self.provider.died().await
    }

    /// Plays cert-manager for a stage that is about to be applied, if it counts on one and none will run.
    ///
    /// A cluster that the harness did not start is taken as it is: made-up CRDs would be in a real cert-manager's way.
    pub async fn serve_cert_manager(&self, stage: &Objects) -> Result<(), ClusterError> {
        if self.request.provider == ProviderKind::Kubeconfig || !StandIns::are_needed_by(stage) {
            return Ok(());
        }
        if self.stand_ins.get().is_none() {
            let _ = self.stand_ins.set(StandIns::start(self.access(), None)?);
        }
        self.stand_ins.wait().serve_kinds(stage).await
    }

    /// Returns once the stand-ins have acted on all that was written so far.
    pub async fn stand_ins_settled(&self) -> Result<(), ClusterError> {
        match self.stand_ins.get() {
            Some(stand_ins) => stand_ins.settled().await,
            None => Ok(()),
        }
    }

    pub fn stand_in_log(&self) -> StandInLog {
        self.stand_ins.get().map(StandIns::log).unwrap_or_default()
    }

    /// Puts the profile in force on `default` and on every namespace made from now on, but for the exempt ones.
    /// Call it once. It returns the reason if this cluster cannot be held to the profile.
    pub async fn enforce_profile(&self) -> Result<Option<String>, ClusterError> {
        let ClusterRequest { profile, provider, .. } = self.request;
        let version = self.access().version;
        match profile {
            Profile::Default => return Ok(None),
            Profile::Restricted if version.minor < 23 => {
                return Ok(Some(format!("Pod Security admission needs Kubernetes 1.23, and this is {version}")));
            }
            Profile::Restricted | Profile::Openshift => self.ready().await?,
        }
        let Some(callback) = self.provider.listen().await? else {
            return Ok(Some(format!("the {provider} provider cannot hold a cluster to the {profile} profile")));
        };
        let _ = self.enforcer.set(Enforcer::start(self.access(), &self.request, callback).await?);
        Ok(None)
    }

    /// Leaves the cluster up, with its stand-ins and profile, until `shakedown clean`. Only the `shakedown` program
    /// may call this, as it starts a copy of itself.
    pub async fn keep(&self) -> Result<Kept, ClusterError> {
        self.ready().await?;
        self.provider.keep().await?;
        keeper::hand_over(self.provider.scratch(), self.access(), self.stand_ins.get(), self.enforcer.get()).await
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
