//! What each provider needs of this machine, and removing what ended runs left on it.

use clap::ValueEnum;

use super::{ClusterError, docker::Containers};
use crate::{
    host::{Leftover, Scratch, programs},
    model::ProviderKind,
};

/// Whether a provider could start here, without starting it or downloading anything.
pub async fn prerequisites(provider: ProviderKind) -> Result<(), ClusterError> {
    Scratch::new("doctor")?;
    match provider {
        ProviderKind::ControlPlane => Ok(programs::check_server()?),
        #[cfg(target_os = "linux")]
        ProviderKind::Native => super::native::prerequisites().await,
        #[cfg(not(target_os = "linux"))]
        ProviderKind::Native => Err(ClusterError::Unsupported { provider, what: super::ONLY_ON_LINUX }),
        ProviderKind::Kind => super::kind::prerequisites().await,
        ProviderKind::K3s => super::k3s::prerequisites().await,
        ProviderKind::Kubeconfig => Ok(()),
    }
}

/// Removes all that a kept or killed run left. Its folder goes last, so that what fails can be tried again.
pub async fn clean(leftover: Leftover) -> Result<(), ClusterError> {
    leftover.end_daemons().await?;
    match ProviderKind::from_str(&leftover.label, false) {
        #[cfg(target_os = "linux")]
        Ok(ProviderKind::Native) => super::native::clean(&leftover.path).await?,
        // That is all that `kind delete cluster` does to Docker, too.
        Ok(provider @ (ProviderKind::Kind | ProviderKind::K3s)) => Containers::remove_of(provider, &leftover.path)?,
        _ => {}
    }
    Ok(leftover.remove()?)
}
