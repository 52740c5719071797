//! Talking to a cluster as its administrator, and waiting for a new one to answer.

use std::path::{Path, PathBuf};

use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use k8s_openapi::{
    api::core::v1::{ConfigMap, ServiceAccount},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Client, Config,
    client::ConfigExt,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tower::{BoxError, ServiceBuilder};

use super::ClusterError;
use crate::{
    client::{self, own},
    host::{Wait, install_crypto, timeouts},
    model::KubeVersion,
};

/// These checks of `/readyz` take a second longer than the rest, and CustomResourceDefinitions need neither.
pub const LATE_HOOKS: [&str; 2] =
    ["poststarthook/rbac/bootstrap-roles", "poststarthook/scheduling/bootstrap-system-priority-classes"];

/// How to talk to a cluster as its administrator.
#[derive(Clone)]
pub struct Access {
    /// Never retries by itself: callers own their deadlines.
    pub client: Client,
    /// A file of the harness's own, for `kubectl`, `helm` and installers.
    pub kubeconfig: PathBuf,
    /// What the server says that it is.
    pub version: KubeVersion,
}

impl Access {
    pub fn new(client: Client, kubeconfig: PathBuf, version: KubeVersion) -> Self {
        Self { client, kubeconfig, version }
    }

    /// A handle that has discovered nothing yet.
    pub fn api(&self) -> client::Api {
        client::Api::new(self.client.clone())
    }

    /// Connects by the file's current context, to a server that answers already.
    pub async fn from_kubeconfig(path: &Path) -> Result<Self, ClusterError> {
        let client = client(path).await?;
        let info = tokio::time::timeout(timeouts().answer, client.apiserver_version()).await;
        let info = info.map_err(|_| ClusterError::Timeout { what: "the API server to tell its version".into() })??;
        // Some builds leave a placeholder where the full version belongs.
        let minor = || info.minor.trim_end_matches('+').parse().ok().map(KubeVersion::minor);
        let version = info.git_version.parse().ok().or_else(minor).ok_or(ClusterError::Version(info.git_version))?;
        Ok(Self::new(client, path.to_owned(), version))
    }
}

/// A kubeconfig of one context, whose cluster and user have the same name.
pub fn kubeconfig(name: &str, cluster: &Value, user: &Value, namespace: Option<&str>) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    })
}

/// A client for a server that need not be up yet. kube's usual one leaves Nagle's algorithm on, which holds the first
/// request of a new connection back for 40 ms.
pub async fn client(kubeconfig: &Path) -> Result<Client, ClusterError> {
    let (config, mut tcp) = (config(kubeconfig).await?, HttpConnector::new());
    if config.proxy_url.is_some() {
        return Ok(config.try_into()?);
    }
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let http = legacy::Client::builder(TokioExecutor::new()).build(config.rustls_https_connector_with_connector(tcp)?);
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    let service = layers.layer(config.extra_headers_layer()?).map_err(BoxError::from).service(http);
    Ok(Client::new(service, config.default_namespace))
}

pub async fn config(kubeconfig: &Path) -> Result<Config, ClusterError> {
    install_crypto();
    let file = Kubeconfig::read_from(kubeconfig)?;
    let names_proxy = file.clusters.iter().filter_map(|named| named.cluster.as_ref()).any(|c| c.proxy_url.is_some());
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.default_retry = false;
    config.disable_compression = true;
    // kube would also take `HTTPS_PROXY`, and send a local cluster's traffic off the machine.
    config.proxy_url = config.proxy_url.filter(|_| names_proxy);
    Ok(config)
}

/// Asks until the answer is `Ok`. For starting servers only, which offer nothing to watch yet.
pub async fn until<T, E: ToString, F: Future<Output = Result<T, E>>>(
    what: &str,
    mut ask: impl FnMut() -> F,
) -> Result<T, ClusterError> {
    let mut wait = Wait::polling(timeouts().cluster_start);
    loop {
        // One question may hang on a server that is only half up, where the next would be answered.
        let last = match tokio::time::timeout(timeouts().answer, ask()).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        if !wait.again().await {
            return Err(ClusterError::Timeout { what: format!("{what} ({last})") });
        }
    }
}

/// Waits until `/readyz` passes, but for the checks named in `except`.
pub async fn until_ready(client: &Client, except: &[&str]) -> Result<(), ClusterError> {
    let query: Vec<_> = except.iter().map(|check| format!("exclude={check}")).collect();
    let path = format!("/readyz?{}", query.join("&"));
    let ask = || async {
        let request = http::Request::get(&path).body(Vec::new().into()).map_err(|error| error.to_string())?;
        let response = client.send(request).await.map_err(|error| error.to_string())?;
        let ready = response.status().is_success();
        let body = response.into_body().collect_bytes().await.map_err(|error| error.to_string())?;
        let body = String::from_utf8_lossy(&body);
        let failing: Vec<_> = body.lines().filter(|line| !line.starts_with("[+]")).collect();
        if ready { Ok(()) } else { Err(failing.join("; ")) }
    };
    until("the API server", ask).await
}

/// Waits until the controller manager has made the default service account, which shows that it is at work.
pub async fn until_controllers_work(client: &Client) -> Result<(), ClusterError> {
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), "default");
    until("the controller manager", || accounts.get_metadata("default")).await.map(drop)
}

/// Waits until a garbage collector is at work, which shows in the removal of an object whose owner does not exist.
pub async fn until_garbage_is_collected(client: &Client) -> Result<(), ClusterError> {
    let name = format!("shakedown-{:08x}", fastrand::u32(..));
    let owner = OwnerReference {
        api_version: "v1".into(),
        kind: "ConfigMap".into(),
        name: format!("{name}-owner"),
        uid: name.clone(),
        ..OwnerReference::default()
    };
    let mut orphan = ConfigMap { metadata: own::metadata(&name), ..ConfigMap::default() };
    orphan.metadata.owner_references = Some(vec![owner]);
    let maps = Api::<ConfigMap>::namespaced(client.clone(), "kube-system");
    // If a webhook of the stack refuses it, there is no sign to wait for, and the collector starts all the same.
    if let Err(kube::Error::Api(_)) = maps.create(&own::post(), &orphan).await {
        return Ok(());
    }
    let gone = || async {
        let left = maps.get_metadata_opt(&name).await.map_err(|error| error.to_string())?;
        left.map_or(Ok(()), |_| Err("it collects nothing".to_owned()))
    };
    // A broken conversion webhook or aggregated API of the stack holds the collector up, which is no fault of ours.
    tokio::time::timeout(timeouts().back_off, until("the garbage collector", gone)).await.unwrap_or(Ok(()))
}
