//! The cluster as everything above this module sees it, whichever provider made it.

use std::path::Path;

use super::{Access, ClusterError, ClusterRequest, Provider, Stream, control_plane::ControlPlane, egress::Egress};
use crate::{
    evidence::cluster::{AuditEntry, LoadedImage},
    host::Progress,
    model::{Depth, ProviderKind},
};

/// A running cluster. Dropping it ends it.
pub struct Cluster {
    request: ClusterRequest,
    egress: Option<Egress>,
    provider: Box<dyn Provider>,
}

impl Cluster {
    /// Returns as soon as CustomResourceDefinitions can be applied; anything else must wait for [`Cluster::ready`].
    pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<Self, ClusterError> {
        let mut egress = None;
        let provider: Box<dyn Provider> = match request.provider {
            ProviderKind::ControlPlane => {
                let (provider, dials) = ControlPlane::start(request, progress).await?;
                egress = Some(dials);
                Box::new(provider)
            }
            #[cfg(target_os = "linux")]
            ProviderKind::Native => Box::new(super::native::Native::start(request, progress).await?),
            provider => return Err(ClusterError::Unsupported { provider, what: "start here" }),
        };
        Ok(Self { request: request.clone(), egress, provider })
    }

    pub fn access(&self) -> &Access {
        self.provider.access()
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

    /// See [`Provider::refusals`].
    pub async fn refusals(&self) -> Result<Option<Vec<AuditEntry>>, ClusterError> {
        self.provider.refusals().await
    }

    /// See [`Provider::restart_controllers`].
    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        self.provider.restart_controllers().await
    }

    /// See [`Provider::died`].
    pub async fn died(&self) -> ClusterError {
        self.provider.died().await
    }

    /// Ends the cluster. Its folder goes when this value is dropped.
    pub async fn stop(&self) -> Result<(), ClusterError> {
        self.provider.stop().await
    }
}
