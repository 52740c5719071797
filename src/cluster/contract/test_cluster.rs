//! A cluster under test, and small ways to act on it.

use std::{
    env,
    path::{Path, PathBuf},
};

use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    client::{ApiError, WriteOptions},
    cluster::Cluster,
    host::{Progress, Stream, cache_dir},
    manifest::{decode, parse},
    provider::{ClusterError, ClusterRequest, access::until},
};

/// Whether a test can run here. Under CI it must.
pub fn available(prerequisites: Result<(), ClusterError>) -> bool {
    let lack = prerequisites.err().map(|error| error.to_string());
    let lack = lack.or_else(|| (!image().exists()).then(|| "the test image is not built: run scripts/setup".into()));
    if let Some(lack) = &lack {
        assert!(env::var_os("CI").is_none(), "{lack}");
        eprintln!("skipped: {lack}");
    }
    lack.is_none()
}

pub const IMAGE: &str = "shakedown.test/contract:1";

pub fn image() -> PathBuf {
    cache_dir().unwrap().join("images/contract.tar")
}

pub struct TestCluster {
    pub cluster: Cluster,
}

impl TestCluster {
    pub async fn start(request: &ClusterRequest) -> Self {
        let cluster = Cluster::start(request, &Progress::stderr()).await.unwrap();
        cluster.ready().await.unwrap();
        assert_eq!(cluster.enforce_profile().await.unwrap(), None);
        Self { cluster }
    }

    pub fn folder(&self) -> &Path {
        self.cluster.access().kubeconfig.parent().unwrap()
    }

    pub fn client(&self) -> kube::Client {
        self.cluster.access().client.clone()
    }

    /// Applies objects, in which `IMAGE` stands for the test image. It waits for a new namespace's service account.
    pub async fn apply(&self, yaml: &str) -> Result<(), ApiError> {
        let api = self.cluster.access().api();
        for object in parse(&decode("test", yaml.replace("IMAGE", IMAGE).as_bytes()).unwrap()).unwrap() {
            let attempt = || async {
                match api.apply(&object, WriteOptions::default()).await {
                    Err(error) if error.to_string().contains("error looking up service account") => Err(error),
                    decided => Ok(decided),
                }
            };
            until("a service account", attempt).await.unwrap()?;
        }
        Ok(())
    }

    /// Starts a pod that runs a script once. `more` is further fields of its spec.
    pub async fn run(&self, namespace: &str, name: &str, script: &str, more: &str) -> Result<(), ApiError> {
        let script = serde_json::to_string(script).unwrap();
        self.apply(&format!(
            "apiVersion: v1
kind: Pod
metadata: {{name: {name}, namespace: {namespace}, labels: {{app: {name}}}}}
spec: {{
  restartPolicy: Never,
  containers: [{{name: main, image: 'IMAGE', imagePullPolicy: Never, command: [sh, -c, {script}]}}],
  {more}
}}"
        ))
        .await
    }

    /// A pod's log, once it holds `text`.
    pub async fn log(&self, namespace: &str, pod: &str, text: &str) -> String {
        let pods = kube::Api::<Pod>::namespaced(self.client(), namespace);
        let read = || async {
            let log = pods.logs(pod, &LogParams::default()).await.map_err(|error| error.to_string())?;
            if log.contains(text) { Ok(log) } else { Err(log) }
        };
        until(&format!("`{text}` in the log of {pod}"), read).await.unwrap()
    }

    /// What a script prints in a pod of its own.
    pub async fn output(&self, namespace: &str, name: &str, script: &str) -> String {
        self.run(namespace, name, &format!("exec 2>&1; {script}; echo finished"), "").await.unwrap();
        self.log(namespace, name, "finished").await
    }
}

/// The answer to `GET /`, from the first connection that gives one.
pub async fn get<F: Future<Output = Result<Box<dyn Stream>, ClusterError>>>(connect: impl Fn() -> F) -> String {
    let ask = || async {
        let mut stream = connect().await.map_err(std::io::Error::other)?;
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await?;
        if answer.is_empty() { Err(std::io::Error::other("no answer")) } else { Ok(answer) }
    };
    until("an answer", ask).await.unwrap()
}
