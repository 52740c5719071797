//! A running cluster whose nodes are containers.

use std::{
    net::{IpAddr, Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use futures::future::{select_all, try_join_all};
use tokio::net::TcpStream;

use super::{Containers, engine::docker, provisioner::pull_provisioner, settings::AUDIT_LOG};
use crate::{
    evidence::cluster::LoadedImage,
    host::{RunOptions, Scratch, Stream, run},
    model::ProviderKind,
    provider::{
        Access, AuditLog, Callback, ClusterError, ClusterRequest, Provider,
        access::{self, until_controllers_work, until_garbage_is_collected, until_ready},
        images::{Archive, Containerd},
        nodes::{check_version, until_names_resolve, until_nodes_take_pods},
        tool::output,
    },
};

/// What an engine in a virtual machine calls this machine's loopback.
const HOST_NAME: &str = "host.docker.internal";
/// Takes a node's way out. A route stays to the host named `$0`, if it has that name, for a profile's webhook.
const CLOSE: &str = r#"host=$(timeout 2 getent ahostsv4 "$0" | sed -n '1s/ .*//p')
[ -z "$host" ] || ip route replace "$host" $(ip route | sed -n 's/^default \(via [^ ]*\).*/\1/p')
ip route del default; ip -6 route del default; ! ip route | grep -q ^default"#;

/// What kind or k3s has started.
pub struct Boot {
    pub kubeconfig: PathBuf,
    /// The names of the nodes' containers.
    pub nodes: Vec<String>,
    /// Those of them that run an API server.
    pub servers: Vec<String>,
    /// The address ranges of Services and pods.
    pub ranges: Vec<String>,
    /// False where the user has left the pods' network for the suite to install.
    pub networked: bool,
    /// False where the node image holds the images of the volume provisioner.
    pub pulls_provisioner: bool,
}

pub struct DockerCluster {
    access: Access,
    boot: Boot,
    /// The first server's address, and that of the host on the same network.
    address: IpAddr,
    gateway: IpAddr,
    containers: Containers,
}

impl DockerCluster {
    /// Takes over where kind or k3s has ended, well or not, and returns when pods can run.
    pub async fn finish(
        containers: Containers,
        boot: Result<Boot, ClusterError>,
        request: &ClusterRequest,
    ) -> Result<Self, ClusterError> {
        let finished = async {
            let boot = boot?;
            let access = tokio::select! {
                access = prepare(&boot, request) => access?,
                error = any_stopped(request.provider, &boot.nodes) => return Err(error),
            };
            let addresses = addresses(request.provider, &boot.servers[0]).await?;
            Ok((boot, access, addresses))
        };
        match finished.await {
            Ok((boot, access, (address, gateway))) => Ok(Self { access, boot, address, gateway, containers }),
            Err(error) => Err(containers.explain(error).await),
        }
    }

    fn kind(&self) -> ProviderKind {
        self.containers.provider
    }
}

async fn prepare(boot: &Boot, request: &ClusterRequest) -> Result<Access, ClusterError> {
    // On the nodes' own link no one answers for these addresses, so a packet that no rule catches ends there.
    for range in boot.ranges.iter().filter(|range| !range.contains(':')) {
        on_each(request.provider, &boot.nodes, &["ip", "route", "replace", range, "dev", "eth0"]).await?;
    }
    until_ready(&access::client(&boot.kubeconfig).await?, &[]).await?;
    let access = Access::from_kubeconfig(&boot.kubeconfig).await?;
    check_version(request, access.version)?;
    until_controllers_work(&access.client).await?;
    if boot.networked {
        until_nodes_take_pods(&access.client).await?;
        until_names_resolve(&access.client).await?;
    }
    // Not sooner, since k3s pulls its own add-ons.
    if !request.outside {
        if boot.networked && boot.pulls_provisioner {
            pull_provisioner(&access.client).await?;
        }
        on_each(request.provider, &boot.nodes, &["sh", "-c", CLOSE, HOST_NAME]).await?;
    }
    Ok(access)
}

async fn on_each(provider: ProviderKind, nodes: &[String], args: &[&str]) -> Result<Vec<String>, ClusterError> {
    let on = |node| async move {
        let command = docker(["exec", node].iter().chain(args));
        output(provider, &format!("running {} on {node}", args[0]), command).await
    };
    try_join_all(nodes.iter().map(String::as_str).map(on)).await
}

async fn addresses(provider: ProviderKind, node: &str) -> Result<(IpAddr, IpAddr), ClusterError> {
    let format = "{{range .NetworkSettings.Networks}}{{.IPAddress}} {{.Gateway}} {{end}}";
    let found = output(provider, "finding a node's address", docker(["inspect", "--format", format, node])).await?;
    let mut addresses = found.split_whitespace().filter_map(|word| word.parse().ok());
    addresses
        .next()
        .zip(addresses.next())
        .ok_or_else(|| ClusterError::provider(provider, format!("{node} has no address")))
}

async fn any_stopped(provider: ProviderKind, nodes: &[String]) -> ClusterError {
    let stopped = |node| async move {
        let options = RunOptions { timeout: Duration::MAX, ..RunOptions::default() };
        match run(docker(["wait", node]), options).await {
            Ok(wait) if wait.success() => {
                ClusterError::provider(provider, format!("{node} stopped with status {}", wait.stdout.text().trim()))
            }
            Ok(wait) => ClusterError::provider(provider, format!("{node} is lost: {}", wait.complaint())),
            Err(error) => error.into(),
        }
    };
    select_all(nodes.iter().map(String::as_str).map(stopped).map(Box::pin)).await.0
}

#[async_trait]
impl Provider for DockerCluster {
    fn access(&self) -> &Access {
        &self.access
    }

    fn scratch(&self) -> &Scratch {
        &self.containers.scratch
    }

    async fn load_image(&self, archive: &Path) -> Result<Vec<LoadedImage>, ClusterError> {
        let archive = Archive::open(archive, self.scratch().path()).await?;
        let runtime =
            |node: &String| Containerd { provider: self.kind(), enter: docker(["exec", "--interactive", node]) };
        let runtimes: Vec<_> = self.boot.nodes.iter().map(runtime).collect();
        try_join_all(runtimes.iter().map(|runtime| runtime.load(&archive))).await?;
        Ok(archive.loaded())
    }

    async fn dial_node_port(&self, port: u16) -> Result<Box<dyn Stream>, ClusterError> {
        if TcpListener::bind((self.gateway, 0)).is_err() {
            let what = "reach a node port where Docker runs in a virtual machine or without root";
            return Err(ClusterError::Unsupported { provider: self.kind(), what });
        }
        Ok(Box::new(TcpStream::connect((self.address, port)).await.map_err(ClusterError::Socket)?))
    }

    async fn run_on_node(&self, node: &str, command: &[&str]) -> Option<String> {
        // kind names each node after its container, and k3s has only one.
        let container = self.boot.nodes.iter().find(|name| *name == node || self.boot.nodes.len() == 1)?;
        on_each(self.kind(), std::slice::from_ref(container), command).await.ok()?.pop()
    }

    async fn audit_log(&self) -> Result<Option<AuditLog>, ClusterError> {
        let logs = on_each(self.kind(), &self.boot.servers, &["cat", AUDIT_LOG]).await?;
        Ok(Some(AuditLog::read(logs.join("\n").as_bytes())))
    }

    async fn restart_controllers(&self) -> Result<(), ClusterError> {
        // They are part of its one process.
        if self.kind() == ProviderKind::K3s {
            return Ok(());
        }
        // The kubelet starts it again. The brackets keep grep from finding itself.
        let kill = "kill -9 $(grep -slzx 'kube-controller-manage[r]' /proc/[0-9]*/cmdline | cut -d/ -f3)";
        on_each(self.kind(), &self.boot.servers, &["sh", "-c", kill]).await?;
        until_garbage_is_collected(&self.access.client).await
    }

    async fn listen(&self) -> Result<Option<Callback>, ClusterError> {
        let callback = match TcpListener::bind((self.gateway, 0)) {
            Ok(listener) => Callback { listener, host: self.gateway.to_string() },
            Err(_) => {
                // 2 is for an unknown name. An image that has no getent cannot tell.
                let ask = r#"getent hosts "$0"; [ $? != 2 ]"#;
                if on_each(self.kind(), &self.boot.servers, &["sh", "-c", ask, HOST_NAME]).await.is_err() {
                    let what = "enforce a profile where nodes cannot call this machine, as under rootless Docker";
                    return Err(ClusterError::Unsupported { provider: self.kind(), what });
                }
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(ClusterError::Socket)?;
                Callback { listener, host: HOST_NAME.into() }
            }
        };
        Ok(Some(callback))
    }

    async fn died(&self) -> ClusterError {
        self.containers.explain(any_stopped(self.kind(), &self.boot.nodes).await).await
    }

    async fn stop(&self) -> Result<(), ClusterError> {
        Containers::remove_of(self.kind(), self.scratch().path())
    }
}
