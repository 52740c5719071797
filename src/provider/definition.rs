//! The trait that every source of clusters implements.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
};

use async_trait::async_trait;

use super::{Access, AuditLog, ClusterError, Guard};
use crate::{
    evidence::cluster::LoadedImage,
    host::{Progress, Scratch, Stream, programs},
    model::{Depth, KubeVersion, Profile, ProviderKind},
};

/// The cluster that a run asks for.
#[derive(Clone, Debug)]
pub struct ClusterRequest {
    pub provider: ProviderKind,
    /// `None` leaves the choice to the provider.
    pub kubernetes: Option<KubeVersion>,
    pub profile: Profile,
    /// Namespaces that the profile leaves alone.
    pub profile_exempt: Vec<String>,
    /// The provider's own configuration file; for `kubeconfig`, the kubeconfig.
    pub config: Option<PathBuf>,
    /// The node image of `kind` or `k3s`.
    pub image: Option<String>,
    /// The context that `kubeconfig` uses.
    pub context: Option<String>,
    /// Whether pods and image pulls may reach anything outside the cluster.
    pub outside: bool,
    /// Whether the cluster is to outlive this process.
    pub keep: bool,
    /// Whether anything may be orphaned or held to a quota before the uninstall. If not, the controllers for that need
    /// not run until [`Provider::restart_controllers`].
    pub needs_gc_and_quota: bool,
    /// The size of all that will be installed, as JSON, if nothing else will be written.
    pub stack_bytes: Option<usize>,
}

impl ClusterRequest {
    /// The provider's own choice of everything else.
    pub fn new(provider: ProviderKind) -> Self {
        Self {
            provider,
            kubernetes: None,
            profile: Profile::Default,
            profile_exempt: Vec::new(),
            config: None,
            image: None,
            context: None,
            outside: true,
            keep: false,
            needs_gc_and_quota: true,
            stack_bytes: None,
        }
    }

    /// For a provider that [fetches its programs](Capabilities::fetches_programs).
    pub(super) async fn version_to_fetch(&self, progress: &Progress) -> KubeVersion {
        match self.kubernetes {
            Some(asked) => asked,
            None => programs::default_version(progress).await,
        }
    }
}

/// What a provider can do, which is known before it starts.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub runs_pods: bool,
    /// Whether each run gets a cluster of its own, which ends with it.
    pub is_disposable: bool,
    /// Whether the harness fetches Kubernetes itself. If not, an image or an existing cluster brings it.
    pub fetches_programs: bool,
}

impl Capabilities {
    pub fn of(provider: ProviderKind) -> Self {
        Self {
            runs_pods: provider.depth() == Depth::Pods,
            is_disposable: provider != ProviderKind::Kubeconfig,
            fetches_programs: matches!(provider, ProviderKind::ControlPlane | ProviderKind::Native),
        }
    }
}

/// A socket of this process that the API server reaches as `https://<host>:<the socket's port>`.
#[derive(Debug)]
pub struct Callback {
    pub listener: TcpListener,
    pub host: String,
}

/// A running cluster. Dropping it ends it too, so a cancelled run leaves nothing behind.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Usable at once for CustomResourceDefinitions; for anything else, after [`Provider::ready`].
    fn access(&self) -> &Access;

    /// What stands between the run and a cluster that others use too.
    fn guard(&self) -> Option<&Guard> {
        None
    }

    /// The run's folder. Once that is kept, dropping the provider must leave the cluster alone.
    fn scratch(&self) -> &Scratch;

    /// Waits until the controllers are at work and, where pods run, the nodes are ready.
    async fn ready(&self) -> Result<(), ClusterError> {
        Ok(())
    }

    /// Puts the images of a Docker or OCI archive on every node.
    async fn load_image(&self, archive: &Path) -> Result<Vec<LoadedImage>, ClusterError>;

    /// Connects to a port of a node, as a client outside the cluster would.
    async fn dial_node_port(&self, port: u16) -> Result<Box<dyn Stream>, ClusterError>;

    /// What a command prints on a node, or `None` where it fails or the harness has no way in.
    async fn run_on_node(&self, _node: &str, _command: &[&str]) -> Option<String> {
        None
    }

    /// The audit log so far, or `None` where the harness cannot read one.
    async fn audit_log(&self) -> Result<Option<AuditLog>, ClusterError> {
        Ok(None)
    }

    /// Where it can, makes the garbage collector learn of new and removed kinds now, which takes it up to 40 s by itself.
    async fn restart_controllers(&self) -> Result<(), ClusterError> {
        Ok(())
    }

    /// Opens a socket for a webhook of the harness's own, or `None` where the API server cannot reach one.
    async fn listen(&self) -> Result<Option<Callback>, ClusterError> {
        Ok(None)
    }

    /// Moves out of this process whatever the cluster needs in order to outlive it.
    async fn keep(&self) -> Result<(), ClusterError> {
        Ok(())
    }

    /// Resolves only if a process or a node that it started ends.
    async fn died(&self) -> ClusterError {
        std::future::pending().await
    }

    /// Ends the cluster. All that it made is gone once the provider is dropped too.
    async fn stop(&self) -> Result<(), ClusterError> {
        Ok(())
    }
}
