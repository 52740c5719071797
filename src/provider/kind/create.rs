//! Having kind make a cluster.

use std::process::Command;

use super::config::Config;
use crate::{
    host::{Progress, cache_dir, replace_file},
    model::ProviderKind,
    provider::{
        ClusterError, ClusterRequest, audit,
        docker::{Boot, Containers, DockerCluster, NodeImages, engine_id, pull},
        tool,
    },
};

const KIND: ProviderKind = ProviderKind::Kind;

#[rustfmt::skip]
const IMAGES: NodeImages = NodeImages {
    variable: "SHAKEDOWN_KIND_IMAGE",
    name: |version| format!("kindest/node:v{version}"),
    patches: &[
        (17, 17), (18, 20), (19, 16), (20, 15), (21, 14), (22, 17), (23, 17), (24, 17), (25, 16), (26, 15), (27, 16),
        (28, 15), (29, 14), (30, 13), (31, 12), (32, 8), (33, 4), (34, 0), (35, 8), (36, 4), (37, 0),
    ],
};

pub async fn prerequisites() -> Result<(), ClusterError> {
    tool::find(
        "kind",
        "brew install kind, or take it from kind's releases: 0.27 or later, and 0.32 from Kubernetes 1.36",
    )?;
    engine_id().await.map(drop)
}

/// Returns when pods can run.
pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<DockerCluster, ClusterError> {
    let mut config = Config::read(request.config.as_deref())?;
    config.use_image(&IMAGES.choose(request)?, request.image.is_some() || request.kubernetes.is_some());
    prerequisites().await?;
    for image in config.images() {
        pull(KIND, image, progress).await?;
    }
    let mut containers = Containers::new(KIND)?;
    // An engine in a virtual machine, as Colima's is, sees the home folder and not the temporary one.
    let policy = cache_dir()?.join("audit-policy.yaml");
    replace_file(&policy, audit::POLICY)?;
    config.add_ours(request, &policy);
    let boot = create(&mut containers, &config).await;
    DockerCluster::finish(containers, boot, request).await
}

async fn create(containers: &mut Containers, config: &Config) -> Result<Boot, ClusterError> {
    let kubeconfig = containers.scratch.path().join("kubeconfig");
    let mut command = Command::new("kind");
    // Retained, the nodes of a failed cluster can still tell why. Given a kubeconfig, kind leaves the user's alone.
    command.args(["create", "cluster", "--retain", "--name", &containers.name()]).arg("--kubeconfig").arg(&kubeconfig);
    command.arg("--config").arg(containers.scratch.write("kind.yaml", config.to_string())?);
    command.env("KIND_EXPERIMENTAL_PROVIDER", "docker");
    containers.make(|| tool::output(KIND, "kind create cluster", command)).await?;

    let mut nodes = containers.list().await?;
    nodes.retain(|name| !name.ends_with("-external-load-balancer"));
    let servers: Vec<_> = nodes.iter().filter(|name| name.contains("-control-plane")).cloned().collect();
    if servers.is_empty() {
        return Err(ClusterError::provider(KIND, "the cluster's nodes were removed as it started"));
    }
    Ok(Boot {
        kubeconfig,
        nodes,
        servers,
        ranges: config.ranges(),
        networked: config.is_networked(),
        pulls_provisioner: false,
    })
}
