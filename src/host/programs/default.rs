//! The version of Kubernetes that a run gets when it asks for none.

use tokio::sync::OnceCell;

use super::{
    locate::{cached_versions, own_server},
    makers::Makers,
    pins::pinned_versions,
    store::text,
};
use crate::{
    host::{Progress, timeouts},
    model::KubeVersion,
};

/// That of `KUBEBUILDER_ASSETS`, else [`KubeVersion::NEWEST`]. Many build machines reach a package mirror and not
/// Kubernetes' own downloads: they get the newest pinned version, and are told. All runs of a process get the same.
pub async fn default_version(progress: &Progress) -> KubeVersion {
    static CHOSEN: OnceCell<KubeVersion> = OnceCell::const_new();
    *CHOSEN.get_or_init(|| choose(progress)).await
}

async fn choose(progress: &Progress) -> KubeVersion {
    let newest = KubeVersion::NEWEST;
    if let Ok(Some((version, _))) = own_server().await {
        return version;
    }
    let is_cached = cached_versions().iter().any(|has| has.minor == newest.minor);
    let Some(pinned) = pinned_versions().pop().filter(|_| !is_cached) else { return newest };
    let url = Makers::here().latest(newest);
    if let Ok(Ok(_)) = tokio::time::timeout(timeouts().first_contact, text(&url)).await {
        return newest;
    }
    let pinned = KubeVersion::minor(pinned.minor);
    progress.note(format_args!(
        "using Kubernetes {pinned}: the default, {newest}, is not in the cache, and {url} cannot be read"
    ));
    pinned
}
