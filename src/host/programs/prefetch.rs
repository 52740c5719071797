//! Filling the cache ahead of time.

use futures::future::try_join_all;

use super::{Helm, ProgramError, kubectl, kustomize, node, server};
use crate::{
    host::Progress,
    model::{HelmMajor, KubeVersion},
};

/// Fetches all that runs on these versions can need, so that they work offline.
pub async fn prefetch(versions: &[KubeVersion], with_node: bool, progress: &Progress) -> Result<(), ProgramError> {
    let clusters = versions.iter().map(|&asked| async move {
        let (server, _) = tokio::try_join!(server(asked, progress), kubectl(asked, progress))?;
        if with_node {
            node(server.version, progress).await?;
        }
        Ok(())
    });
    let helms = HelmMajor::ALL.map(|major| Helm::find(None, major, progress));
    tokio::try_join!(try_join_all(clusters), kustomize(progress), try_join_all(helms))?;
    Ok(())
}
