//! Starting a native node's programs, each as soon as what it needs is there.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use k8s_openapi::api::core::{
    v1 as core,
    v1::{Endpoints, Service},
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{from_value, json};
use tokio::time::timeout;

use super::{
    cgroup::Cgroup,
    network::{API_PORT, DNS_SERVICE_ADDRESS, NODE_ADDRESS},
    pause,
    sandbox::Sandbox,
    settings::{self, NODE_NAME},
};
use crate::{
    client::own,
    host::{
        Daemon, FileError, Scratch,
        programs::{self, Server},
    },
    model::{Profile, ProviderKind},
    provider::{
        ClusterError,
        access::{LATE_HOOKS, until, until_controllers_work, until_ready},
        components::{Components, MASTERS, SERVICE_RANGE, flags},
        heap,
        images::{Archive, Containerd},
        nodes::until_nodes_take_pods,
        supervisor::Supervisor,
    },
};

pub const CONTROLLERS: &str = "kube-controller-manager";
/// With these, containerd reaches registries as the user's other programs do.
const PROXIES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const TRUST: &str = "SSL_CERT_FILE";
const RUNTIME_SOCKET: &str = "/run/containerd/containerd.sock";

#[derive(Clone, Debug)]
pub struct Programs {
    pub server: Server,
    pub node: programs::Node,
}

impl Programs {
    pub fn folders(&self) -> Vec<PathBuf> {
        let Self { server, node } = self;
        let all = [&server.etcd, &server.api_server, &server.controller_manager];
        let all = all.into_iter().chain([&node.scheduler, &node.kubelet, &node.kube_proxy, &node.coredns]);
        all.filter_map(|program| program.parent().map(Path::to_owned)).collect()
    }
}

/// The processes end first, since only an empty control group can be removed.
pub struct Node {
    pub supervisor: Supervisor,
    pub cgroup: Cgroup,
    pub programs: Programs,
    pub components: Components,
    pub sandbox: Sandbox,
    pub scratch: Scratch,
    pub outside: bool,
}

impl Node {
    pub fn supervise(&self, name: &str, command: Command) -> Result<(), ClusterError> {
        self.supervisor.watch(Daemon::spawn(name, command, &self.scratch)?);
        Ok(())
    }

    fn start(&self, name: &str, program: &Path, args: Vec<String>) -> Result<(), ClusterError> {
        let mut command = self.sandbox.command(program, args);
        command.envs(heap::settings(None));
        self.supervise(name, command)
    }

    /// Writes `<name>.kubeconfig`, for a program on the node.
    fn admit(&self, name: &str, user: &str, group: Option<&str>) -> Result<(), ClusterError> {
        let server = format!("https://127.0.0.1:{API_PORT}");
        self.components.kubeconfig(&format!("{name}.kubeconfig"), &server, user, group).map(drop)
    }

    pub fn containerd(&self) -> Containerd {
        Containerd { provider: ProviderKind::Native, enter: self.sandbox.enter() }
    }

    pub async fn start_api_server(&self, profile: Profile) -> Result<(), ClusterError> {
        self.start("etcd", &self.programs.server.etcd, self.components.etcd())?;
        let identity = self.components.authority.client("kube-apiserver-kubelet-client", MASTERS)?;
        self.components.write_identity("kubelet-client", &identity)?;
        let mut args = self.components.api_server(NODE_ADDRESS.into(), API_PORT, profile);
        args.extend(flags([
            ("bind-address", "0.0.0.0"),
            ("kubelet-certificate-authority", "ca.crt"),
            ("kubelet-client-certificate", "kubelet-client.crt"),
            ("kubelet-client-key", "kubelet-client.key"),
            ("kubelet-preferred-address-types", "InternalIP"),
        ]));
        self.components.until_etcd_listens().await?;
        self.start("kube-apiserver", &self.programs.server.api_server, args)
    }

    /// Starts containerd, and gives it the pause image.
    pub async fn start_runtime(&self) -> Result<(), ClusterError> {
        self.scratch.write("containerd.toml", settings::containerd())?;
        let mut command = self.sandbox.command("containerd", flags([("config", "containerd.toml")]));
        command.envs(PROXIES.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
        // CNI plugins inherit these, and may call the API server.
        let direct = env::var("NO_PROXY").or_else(|_| env::var("no_proxy")).unwrap_or_default();
        command.env("NO_PROXY", format!("{SERVICE_RANGE},{NODE_ADDRESS},{direct}"));
        if let Some(roots) = env::var_os(TRUST).and_then(|file| std::fs::read(file).ok()) {
            command.env(TRUST, self.scratch.write("roots.pem", roots)?);
        }
        self.supervise("containerd", command)?;
        let socket = self.sandbox.path_of(RUNTIME_SOCKET);
        until("containerd", || std::future::ready(socket.metadata())).await?;
        let archive = pause::archive().map_err(FileError::at("make", Path::new(pause::IMAGE)))?;
        let archive = Archive::open(&self.scratch.write("pause.tar", archive)?, self.scratch.path()).await?;
        self.containerd().load(&archive).await
    }

    pub fn start_controllers(&self) -> Result<(), ClusterError> {
        self.admit("controllers", "system:kube-controller-manager", MASTERS)?;
        let mut args = self.components.controller_manager("controllers.kubeconfig");
        // On a busy machine a late heartbeat must not make the only node's pods unready.
        args.extend(flags([("node-monitor-grace-period", "10m")]));
        self.start(CONTROLLERS, &self.programs.server.controller_manager, args)
    }

    /// Its name marks it as the node's; being a master spares it the wait for the built-in roles.
    fn start_kubelet(&self) -> Result<(), ClusterError> {
        self.admit("kubelet", &format!("system:node:{NODE_NAME}"), MASTERS)?;
        let identity = self.components.authority.server(&[NODE_NAME, &NODE_ADDRESS.to_string()])?;
        self.components.write_identity("kubelet", &identity)?;
        self.scratch.write("kubelet.json", settings::kubelet(&self.cgroup.name()).to_string())?;
        let args = settings::kubelet_flags(self.programs.server.version, self.scratch.path());
        self.start("kubelet", &self.programs.node.kubelet, args)
    }

    /// The rest of the start, once the API server answers and containerd runs.
    pub async fn start_rest(&self, client: &Client) -> Result<(), ClusterError> {
        let programs = &self.programs.node;
        // A client that starts too soon backs off for a second. Only the controllers need all of the server.
        until_ready(client, &LATE_HOOKS).await?;
        self.start_kubelet()?;
        self.admit("scheduler", "system:kube-scheduler", MASTERS)?;
        self.start("kube-scheduler", &programs.scheduler, settings::scheduler_flags())?;
        self.admit("dns", "system:coredns", MASTERS)?;
        self.scratch.write("Corefile", settings::coredns(self.outside))?;
        self.start("coredns", &programs.coredns, Vec::new())?;
        let controllers = async {
            until_ready(client, &[]).await?;
            self.start_controllers()?;
            publish_dns(client).await?;
            until_controllers_work(client).await
        };
        // kube-proxy too backs off, unless it finds its node at once.
        let proxy = async {
            give_role(client).await?;
            self.admit("proxy", "system:kube-proxy", MASTERS)?;
            self.start("kube-proxy", &programs.kube_proxy, settings::kube_proxy_flags())
        };
        tokio::try_join!(controllers, proxy)?;
        until_nodes_take_pods(client).await?;
        // Until kube-proxy has written its rules, this address is a dead end that does not even refuse.
        let dial = || self.sandbox.network.connect((DNS_SERVICE_ADDRESS, 53).into());
        let through_a_service = || async { timeout(Duration::from_millis(50), dial()).await? };
        until("kube-proxy and CoreDNS", through_a_service).await.map(drop)
    }
}

/// CoreDNS is no pod here, but stacks know it by its Service.
async fn publish_dns(client: &Client) -> Result<(), ClusterError> {
    let ports =
        json!([{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns-tcp", "port": 53, "protocol": "TCP"}]);
    let metadata = own::metadata("kube-dns");
    let service = json!({"metadata": metadata, "spec": {"clusterIP": DNS_SERVICE_ADDRESS, "ports": ports}});
    let endpoints = json!({"metadata": metadata, "subsets": [{"addresses": [{"ip": NODE_ADDRESS}], "ports": ports}]});
    let service: Service = from_value(service).expect("this is a Service");
    let endpoints: Endpoints = from_value(endpoints).expect("these are Endpoints");
    let (services, params) = (Api::namespaced(client.clone(), "kube-system"), own::post());
    // The server makes this namespace, and the range of Service addresses, only after it reports ready.
    until("the Service kube-dns", || services.create(&params, &service)).await?;
    Api::namespaced(client.clone(), "kube-system").create(&params, &endpoints).await?;
    Ok(())
}

/// Waits for the node to register, and labels it as kind and k3s label theirs, which a kubelet may not do itself.
async fn give_role(client: &Client) -> Result<(), ClusterError> {
    let nodes = Api::<core::Node>::all(client.clone());
    let role = Patch::Merge(json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}));
    let params = PatchParams::default();
    until("the kubelet", || nodes.patch_metadata(NODE_NAME, &params, &role)).await.map(drop)
}
