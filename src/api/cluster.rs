//! A cluster of a test's own.

use std::path::Path;

use super::{Error, Stack};
use crate::{
    cluster,
    host::{self, Progress, TimeoutScale},
    model::{KubeVersion, Profile, ProviderKind},
    provider::ClusterRequest,
    run::{ClusterOptions, Context, Options, StackOptions},
};

/// A real cluster. It ends when it is dropped.
///
/// ```no_run
/// # async fn example() -> Result<(), shakedown::Error> {
/// use shakedown::{Cluster, Profile};
///
/// let cluster = Cluster::builder().kubernetes("1.32").profile(Profile::Openshift).start().await?;
/// let version = cluster.client().apiserver_version().await;
/// # Ok(()) }
/// ```
pub struct Cluster {
    inner: cluster::Cluster,
    context: Context,
    request: ClusterRequest,
}

/// Chooses what [`ClusterBuilder::start`] starts.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClusterBuilder {
    request: ClusterRequest,
    kubernetes: Option<String>,
}

impl ClusterBuilder {
    /// Where the cluster comes from. By default it is a control plane on which no pods run.
    pub fn provider(mut self, provider: ProviderKind) -> Self {
        self.request.provider = provider;
        self
    }

    /// A minor such as `1.36`, or a full version. The default is the command line's.
    pub fn kubernetes(mut self, version: &str) -> Self {
        self.kubernetes = Some(version.into());
        self
    }

    /// The rules that the cluster holds pods to, from [`Cluster::install`] on.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.request.profile = profile;
        self
    }

    /// Starts the cluster and waits until it is ready. Its programs are downloaded the first time.
    pub async fn start(self) -> Result<Cluster, Error> {
        host::install_crypto();
        let kubernetes = self.kubernetes.as_deref().map(str::parse::<KubeVersion>).transpose();
        let kubernetes = kubernetes.map_err(|error| Error::Input(error.to_string()))?;
        if let Ok(factor) = std::env::var(TimeoutScale::VARIABLE) {
            let bad = |cause| Error::Input(format!("{}: {cause}", TimeoutScale::VARIABLE));
            factor.parse::<TimeoutScale>().map_err(bad)?.put_in_force();
        }
        let (request, context) = (ClusterRequest { kubernetes, ..self.request }, Context::new(Progress::silent()));
        let inner = Box::pin(cluster::Cluster::start(&request, &context.progress)).await.map_err(Error::of)?;
        inner.ready().await.map_err(Error::of)?;
        Ok(Cluster { inner, context, request })
    }
}

impl Cluster {
    /// Starts a control plane of the newest pinned version, which needs neither Docker nor root.
    pub async fn start() -> Result<Self, Error> {
        Self::builder().start().await
    }

    /// For another provider, version or profile.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder { request: ClusterRequest::new(ProviderKind::ControlPlane), kubernetes: None }
    }

    /// A client with an administrator's rights.
    pub fn client(&self) -> kube::Client {
        self.inner.access().client.clone()
    }

    /// The same rights as a file, for programs that a test starts.
    pub fn kubeconfig(&self) -> &Path {
        &self.inner.access().kubeconfig
    }

    /// Puts the images of a Docker or OCI archive on the cluster's nodes.
    pub async fn load_image(&self, archive: impl AsRef<Path>) -> Result<(), Error> {
        self.inner.load_image(archive.as_ref()).await.map(drop).map_err(Error::of)
    }

    /// Installs a stack and waits until it settles. The inputs are those of `shakedown run`: manifests,
    /// kustomizations and charts as stages in order, or one suite file, whose `cluster` and `upgradeFrom` are left aside.
    ///
    /// A stack that does not install is no error here, so that [`Stack::check`] can say why.
    pub async fn install(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Stack<'_>, Error> {
        let stack = StackOptions {
            inputs: inputs.into_iter().map(|input| input.as_ref().to_string_lossy().into()).collect(),
            kubernetes: Some(self.inner.access().version),
            profile: Some(self.request.profile),
            ..StackOptions::default()
        };
        let cluster = Some(ClusterOptions { cluster: Some(self.request.provider), ..ClusterOptions::default() });
        Box::pin(Stack::install(&self.inner, &self.context, Options { stack, cluster })).await
    }

    /// Ends the cluster, and tells whether all that it made is gone.
    pub async fn stop(self) -> Result<(), Error> {
        self.inner.stop().await.map_err(Error::of)
    }
}
