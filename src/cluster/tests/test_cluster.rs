//! A control plane to write to.

use serde_json::Value;

use crate::{
    client::{Api, ApiError, WriteOptions},
    cluster::Cluster,
    host::Progress,
    manifest,
    model::{Object, Objects, Profile, ProviderKind},
    provider::{ClusterRequest, access::until},
};

pub struct TestCluster {
    pub cluster: Cluster,
    pub api: Api,
}

pub fn objects(yaml: &str) -> Objects {
    manifest::parse(&manifest::decode("test.yaml", yaml.as_bytes()).unwrap()).unwrap().into()
}

impl TestCluster {
    pub async fn start(version: &str, profile: Profile) -> Self {
        let request = ClusterRequest {
            kubernetes: Some(version.parse().unwrap()),
            profile,
            profile_exempt: vec!["exempt".into()],
            ..ClusterRequest::new(ProviderKind::ControlPlane)
        };
        Self::of(&request).await
    }

    pub async fn of(request: &ClusterRequest) -> Self {
        let cluster = Cluster::start(request, &Progress::silent()).await.unwrap();
        cluster.ready().await.unwrap();
        Self { api: cluster.access().api(), cluster }
    }

    /// Creates the objects in order, and lets the stand-ins act on them.
    pub async fn install(&self, yaml: &str) {
        let objects = objects(yaml);
        self.cluster.serve_cert_manager(&objects).await.unwrap();
        for object in &objects {
            self.api.create(object, WriteOptions::default()).await.unwrap_or_else(|e| panic!("{}: {e}", object.id()));
        }
        self.cluster.cache().catch_up(|_| true).await.unwrap();
        self.cluster.stand_ins_settled().await.unwrap();
    }

    /// The object as the server would admit it.
    pub async fn try_out(&self, json: Value) -> Result<Object, ApiError> {
        let options = WriteOptions { dry_run: true, ..WriteOptions::default() };
        self.api.create(&Object::new(json), options).await.map(|reply| reply.object)
    }

    /// Waits until what is at a path passes a test.
    pub async fn await_at(&self, path: &str, passes: impl Fn(&Object) -> bool) -> Object {
        let ask = || async {
            let object = Object::new(self.api.fetch(path).await.map_err(|error| error.to_string())?);
            if passes(&object) { Ok(object) } else { Err(object.json().to_string()) }
        };
        until(path, ask).await.unwrap()
    }
}
