//! From a request to the provider that it names.

use super::{
    ClusterError, ClusterRequest, Provider, control_plane::ControlPlane, egress::Egress, k3s, kind,
    kubeconfig::Existing,
};
use crate::{host::Progress, model::ProviderKind};

/// Where no pods run, the API server's calls arrive at an [`Egress`], which the caller must serve.
pub async fn start(
    request: &ClusterRequest,
    progress: &Progress,
) -> Result<(Box<dyn Provider>, Option<Egress>), ClusterError> {
    let provider: Box<dyn Provider> = match request.provider {
        ProviderKind::ControlPlane => {
            let (provider, egress) = ControlPlane::start(request, progress).await?;
            return Ok((Box::new(provider), Some(egress)));
        }
        #[cfg(target_os = "linux")]
        ProviderKind::Native => Box::new(super::native::Native::start(request, progress).await?),
        #[cfg(not(target_os = "linux"))]
        provider @ ProviderKind::Native => {
            return Err(ClusterError::Unsupported { provider, what: super::ONLY_ON_LINUX });
        }
        ProviderKind::Kind => Box::new(kind::start(request, progress).await?),
        ProviderKind::K3s => Box::new(k3s::start(request, progress).await?),
        ProviderKind::Kubeconfig => Box::new(Existing::start(request, progress).await?),
    };
    Ok((provider, None))
}
