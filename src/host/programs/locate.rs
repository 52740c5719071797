//! Deciding where each program comes from: `KUBEBUILDER_ASSETS`, a pinned package, `PATH`, or its makers' releases.

use std::{
    env, fs,
    path::{self, Path, PathBuf},
    process::Command,
};

use super::{
    makers::Makers,
    pins::{CLIENT, NODE, Pin, SERVER, fits, pinned_versions},
    store::{Download, ProgramError, Store, text},
};
use crate::{
    host::{Progress, RunOptions, run},
    model::KubeVersion,
};

/// The programs of a control plane.
#[derive(Clone, Debug)]
pub struct Server {
    /// Always a full version.
    pub version: KubeVersion,
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
}

/// What it takes besides a [`Server`] to run pods.
#[derive(Clone, Debug)]
pub struct Node {
    pub scheduler: PathBuf,
    pub kubelet: PathBuf,
    pub kube_proxy: PathBuf,
    pub coredns: PathBuf,
}

/// The API server of `KUBEBUILDER_ASSETS`.
pub(super) async fn own_server() -> Result<Option<(KubeVersion, PathBuf)>, ProgramError> {
    let Some(path) = asset("kube-apiserver") else { return Ok(None) };
    Ok(Some((version_of(&path).await?, path)))
}

pub async fn server(asked: KubeVersion, progress: &Progress) -> Result<Server, ProgramError> {
    let own = own_server().await?.filter(|(has, _)| fits(asked, *has));
    let is_past_pins = pinned_versions().last().is_some_and(|pinned| asked.minor > pinned.minor);
    let etcd = async {
        match asset("etcd").filter(|_| own.is_some() || Pin::of("etcd").next().is_none()) {
            Some(etcd) => Ok(etcd),
            // A server that is newer than all pins comes from its makers, and so does an etcd that is fit for it.
            None if own.is_none() && is_past_pins => {
                Store::in_cache()?.program(&Makers::here().etcd(), "etcd", progress).await
            }
            None => tool("etcd", Some(Makers::here().etcd()), progress).await,
        }
    };
    let kubernetes = async {
        let Some((version, api_server)) = own.clone() else {
            let version = resolve(SERVER, "kube-apiserver", asked).await?;
            let api_server = component(SERVER, "kube-apiserver", version, progress).await?;
            return Ok((version, api_server, component(SERVER, "kube-controller-manager", version, progress).await?));
        };
        // envtest's folders have no controller manager.
        Ok::<_, ProgramError>((
            version,
            api_server,
            asset_or_same_minor(SERVER, "kube-controller-manager", version, progress).await?,
        ))
    };
    let (etcd, kubernetes) = tokio::join!(etcd, kubernetes);
    // That a version cannot be had tells more than that its etcd cannot.
    let ((version, api_server, controller_manager), etcd) = (kubernetes?, etcd?);
    Ok(Server { version, etcd, api_server, controller_manager })
}

pub async fn node(version: KubeVersion, progress: &Progress) -> Result<Node, ProgramError> {
    let (scheduler, kubelet, kube_proxy, coredns) = tokio::try_join!(
        component(SERVER, "kube-scheduler", version, progress),
        component(NODE, "kubelet", version, progress),
        component(NODE, "kube-proxy", version, progress),
        tool("coredns", None, progress),
    )?;
    Ok(Node { scheduler, kubelet, kube_proxy, coredns })
}

/// A kubectl of the server's minor.
pub async fn kubectl(server: KubeVersion, progress: &Progress) -> Result<PathBuf, ProgramError> {
    let minor = KubeVersion::minor(server.minor);
    match Pin::matching(CLIENT, minor) {
        Some(_) => component(CLIENT, "kubectl", minor, progress).await,
        None => asset_or_same_minor(CLIENT, "kubectl", server, progress).await,
    }
}

pub async fn kustomize(progress: &Progress) -> Result<PathBuf, ProgramError> {
    tool("kustomize", Some(Makers::here().kustomize()), progress).await
}

/// The servers that are in the cache, oldest first.
pub fn cached_versions() -> Vec<KubeVersion> {
    let is_cached = |version: &KubeVersion| {
        let pin = Pin::matching(SERVER, *version);
        pin.zip(Store::in_cache().ok()).is_some_and(|((pin, _), store)| store.root.join(pin.download().name).is_dir())
    };
    let mut versions: Vec<_> =
        pinned_versions().into_iter().filter(is_cached).chain(fetched("kube-apiserver")).collect();
    versions.sort();
    versions
}

/// The versions of a program that have come from Kubernetes' own releases.
fn fetched(program: &str) -> impl Iterator<Item = KubeVersion> {
    let folders = Store::in_cache().into_iter().flat_map(|store| fs::read_dir(store.root)).flatten().flatten();
    folders.filter_map(move |entry| entry.file_name().to_str()?.strip_prefix(program)?.strip_prefix('-')?.parse().ok())
}

/// Says what would keep [`server`] from succeeding, as far as that shows without the network.
pub fn check_server() -> Result<(), ProgramError> {
    let is_own = asset("kube-apiserver").is_some();
    if !is_own {
        check_published(SERVER, "kube-apiserver")?;
    }
    if !is_own && cached_versions().is_empty() {
        Store::in_cache()?.draft()?;
    }
    Ok(())
}

fn check_published(package: &str, program: &str) -> Result<(), ProgramError> {
    if package == CLIENT || cfg!(target_os = "linux") {
        return Ok(());
    }
    let reason = "Kubernetes publishes it for Linux only: use --cluster kind, or set KUBEBUILDER_ASSETS".into();
    Err(ProgramError::Unavailable { program: program.to_owned(), reason })
}

fn asset(program: &str) -> Option<PathBuf> {
    let folder = path::absolute(env::var_os("KUBEBUILDER_ASSETS")?).ok()?;
    Some(folder.join(program)).filter(|path| path.is_file())
}

async fn version_of(api_server: &Path) -> Result<KubeVersion, ProgramError> {
    let mut command = Command::new(api_server);
    command.arg("--version");
    let finished = run(command, RunOptions::default()).await?;
    finished.stdout.text().split_whitespace().find_map(|word| word.parse().ok()).ok_or_else(|| {
        let reason = format!("{} does not tell its version ({})", api_server.display(), finished.complaint());
        ProgramError::Unavailable { program: "kube-apiserver".into(), reason }
    })
}

async fn asset_or_same_minor(
    package: &str,
    program: &'static str,
    version: KubeVersion,
    progress: &Progress,
) -> Result<PathBuf, ProgramError> {
    if let Some(path) = asset(program) {
        return Ok(path);
    }
    let pinned = Pin::matching(package, KubeVersion::minor(version.minor));
    component(package, program, pinned.map_or(version, |(_, pinned)| pinned), progress).await
}

/// A program that is not part of Kubernetes: pinned, or else the user's own, or else from its makers.
async fn tool(program: &str, released: Option<Download>, progress: &Progress) -> Result<PathBuf, ProgramError> {
    let download = match (Pin::of(program).next(), which::which(program)) {
        (Some(pin), _) => Some(pin.download()),
        (None, Ok(own)) => return Ok(own),
        (None, Err(_)) => released,
    };
    let missing = || ProgramError::Unavailable { program: program.into(), reason: "install it on PATH".into() };
    Store::in_cache()?.program(&download.ok_or_else(missing)?, program, progress).await
}

/// A program of Kubernetes: pinned, or else from the project's own releases.
async fn component(
    package: &str,
    program: &'static str,
    asked: KubeVersion,
    progress: &Progress,
) -> Result<PathBuf, ProgramError> {
    let store = Store::in_cache()?;
    if let Some((pin, _)) = Pin::matching(package, asked) {
        return store.program(&pin.download(), program, progress).await;
    }
    let download = Makers::here().kubernetes(program, resolve(package, program, asked).await?);
    store.program(&download, program, progress).await.map_err(|error| unpinned(program, asked, error))
}

/// Makes a full version of a minor: the pinned one, one fetched before, or else its latest release.
async fn resolve(package: &str, program: &str, asked: KubeVersion) -> Result<KubeVersion, ProgramError> {
    if let Some((_, pinned)) = Pin::matching(package, asked) {
        return Ok(pinned);
    }
    check_published(package, program)?;
    if let Some(version) = asked.patch.map(|_| asked).or_else(|| fetched(program).filter(|has| fits(asked, *has)).max())
    {
        return Ok(version);
    }
    let latest = Makers::here().latest(asked);
    text(&latest).await.map_err(|error| unpinned(program, asked, error))?.trim().parse().map_err(|_| {
        ProgramError::Unavailable {
            program: format!("{program} {asked}"),
            reason: format!("{latest} names no release"),
        }
    })
}

/// Adds to a failed download what the user could ask for instead.
fn unpinned(program: &str, asked: KubeVersion, error: ProgramError) -> ProgramError {
    let ProgramError::Download { url, source } = error else { return error };
    let cause = source.status().map_or_else(|| "cannot be reached".to_owned(), |status| format!("answers {status}"));
    let pinned: Vec<_> = pinned_versions().iter().map(ToString::to_string).collect();
    let choice = if pinned.is_empty() { String::new() } else { format!(", or choose one of {}", pinned.join(", ")) };
    let reason = format!("it is not pinned, and {url} {cause}; set KUBEBUILDER_ASSETS{choice}");
    ProgramError::Unavailable { program: format!("{program} {asked}"), reason }
}
