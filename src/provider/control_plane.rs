//! The `control-plane` provider: etcd, the API server and the controller manager as children of an ordinary user.

use std::{
    env::consts::ARCH,
    fs,
    io::{self, PipeWriter, Write},
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client};

use super::{
    Access, AuditLog, Callback, ClusterError, ClusterRequest, Provider,
    access::{self, LATE_HOOKS, until_controllers_work, until_garbage_is_collected, until_ready},
    components::{Components, MASTERS, flags},
    egress::Egress,
    heap,
    supervisor::{Starting, Supervisor},
};
use crate::{
    client::own,
    evidence::cluster::LoadedImage,
    host::{
        Daemon, FileError, Progress, Scratch, Stream,
        programs::{self, Server},
    },
    model::ProviderKind,
};

const KIND: ProviderKind = ProviderKind::ControlPlane;
/// Another program may take a free port between our finding it and the server's binding it.
const PORT_ATTEMPTS: u32 = 5;
const CONTROLLERS: &str = "kube-controller-manager";
const COLLECTOR: &str = "garbage-collector";
const CONTROLLERS_KUBECONFIG: &str = "controllers.kubeconfig";
/// One would find the bare node dead and taint it; the other would empty the stand-ins' Endpoints.
const HARMFUL: &str = "-nodelifecycle,-endpoint";
/// These watch every kind, for which the server must compile the schema of every CRD, used or not.
const ACCOUNTING: &str = ",-garbagecollector,-resourcequota";

pub struct ControlPlane {
    access: Access,
    parts: Parts,
    starting: Starting,
}

struct Parts {
    programs: Server,
    /// Whether the controller manager runs those of [`ACCOUNTING`].
    accounts: bool,
    daemons: Supervisor,
    components: Components,
    scratch: Scratch,
}

impl ControlPlane {
    /// Returns once CustomResourceDefinitions can be applied. The caller must serve the [`Egress`].
    pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<(Self, Egress), ClusterError> {
        let programs = programs::server(request.version_to_fetch(progress).await, progress).await?;
        let version = programs.version;
        let scratch = Scratch::new(&KIND.to_string())?;
        let egress = Egress::new(&scratch, version).await?;
        let components = Components::prepare(&scratch, version, &[])?;
        let (accounts, daemons) = (request.needs_gc_and_quota, Supervisor::default());
        let parts = Parts { programs, accounts, daemons, components, scratch };
        let etcd = tuned(&parts.programs.etcd, parts.components.etcd(), None);
        parts.daemons.watch(Daemon::spawn("etcd", etcd, &parts.scratch)?);
        let controllers = parts.load_controllers()?;
        let (client, kubeconfig) = parts.daemons.unless_dead(parts.start_api_server(request, &egress)).await?;
        let starting = Starting::spawn(KIND, finish_starting(controllers, client.clone()));
        Ok((Self { access: Access::new(client, kubeconfig, version), parts, starting }, egress))
    }
}

impl Parts {
    /// etcd listens long before the server has loaded, so it is not waited for.
    async fn start_api_server(
        &self,
        request: &ClusterRequest,
        egress: &Egress,
    ) -> Result<(Client, PathBuf), ClusterError> {
        let mut attempt = 1;
        loop {
            let port = loopback()?.local_addr().map_err(ClusterError::Socket)?.port();
            let url = format!("https://127.0.0.1:{port}");
            let kubeconfig = self.components.kubeconfig("kubeconfig", &url, "shakedown", MASTERS)?;
            self.components.kubeconfig(CONTROLLERS_KUBECONFIG, &url, "system:kube-controller-manager", MASTERS)?;
            let mut args = self.components.api_server(Ipv4Addr::LOCALHOST.into(), port, request.profile);
            // Loopback is no valid endpoint, and no kubelet will ever report the bare node ready.
            args.extend(flags([
                ("endpoint-reconciler-type", "none"),
                ("disable-admission-plugins", "TaintNodesByCondition"),
            ]));
            let mut command = tuned(&self.programs.api_server, args, request.stack_bytes);
            egress.capture(&mut command, &self.scratch, self.programs.version)?;
            let server = Daemon::spawn("kube-apiserver", command, &self.scratch)?;
            let client = access::client(&kubeconfig).await?;
            tokio::select! {
                exit = server.exited() => {
                    if attempt == PORT_ATTEMPTS || !exit.log.contains("address already in use") {
                        return Err(exit.into());
                    }
                    attempt += 1;
                }
                answered = until_ready(&client, &LATE_HOOKS) => {
                    answered?;
                    self.daemons.watch(server);
                    return Ok((client, kubeconfig));
                }
            }
        }
    }

    fn load_controllers(&self) -> Result<Loaded, ClusterError> {
        self.load(CONTROLLERS, &format!("*,{HARMFUL}{}", if self.accounts { "" } else { ACCOUNTING }))
    }

    /// Starts a process of this name for some controllers, in place of any earlier one.
    fn load(&self, name: &str, controllers: &str) -> Result<Loaded, ClusterError> {
        self.daemons.end(name);
        let mut args = self.components.controller_manager("/dev/stdin");
        args.extend(flags([("controllers", controllers)]));
        let command = tuned(&self.programs.controller_manager, args, None);
        let kubeconfig = self.scratch.path().join(CONTROLLERS_KUBECONFIG);
        let (output, input) = io::pipe().map_err(FileError::at("make a pipe for", &kubeconfig))?;
        self.daemons.watch(Daemon::spawn_with_input(name, command, output.into(), &self.scratch)?);
        Ok(Loaded { input, kubeconfig })
    }
}

/// A controller manager that waits for its kubeconfig. It can thus load beside a starting server, whereas it would back
/// off for a second if it found that server not ready.
struct Loaded {
    input: PipeWriter,
    kubeconfig: PathBuf,
}

impl Loaded {
    fn set_to_work(mut self) -> Result<(), ClusterError> {
        let text = fs::read(&self.kubeconfig).map_err(FileError::at("read", &self.kubeconfig))?;
        // It fails only if the process has died, which its supervisor tells better.
        _ = self.input.write_all(&text);
        Ok(())
    }
}

fn tuned(program: &Path, args: Vec<String>, stack_bytes: Option<usize>) -> Command {
    let mut command = Command::new(program);
    command.args(args).envs(heap::settings(stack_bytes));
    command
}

fn loopback() -> Result<TcpListener, ClusterError> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(ClusterError::Socket)
}

async fn finish_starting(controllers: Loaded, client: Client) -> Result<(), ClusterError> {
    until_ready(&client, &[]).await?;
    controllers.set_to_work()?;
    Api::<Node>::all(client.clone()).create(&own::post(), &bare_node()).await?;
    until_controllers_work(&client).await
}

/// A DaemonSet makes no pod, and so shows no refusal, unless there is a node.
fn bare_node() -> Node {
    let arch = if ARCH == "aarch64" { "arm64" } else { "amd64" };
    let labels = [
        ("kubernetes.io/hostname", "shakedown"),
        ("kubernetes.io/os", "linux"),
        ("kubernetes.io/arch", arch),
        ("beta.kubernetes.io/os", "linux"),
        ("beta.kubernetes.io/arch", arch),
        ("node-role.kubernetes.io/control-plane", ""),
    ];
    let mut metadata = own::metadata("shakedown");
    metadata.labels.get_or_insert_default().extend(labels.map(|(key, value)| (key.to_owned(), value.to_owned())));
    Node { metadata, ..Node::default() }
}

#[async_trait]
impl Provider for ControlPlane {
    fn access(&self) -> &Access {
        &self.access
    }

    fn scratch(&self) -> &Scratch {
        &self.parts.scratch
    }

    async fn ready(&self) -> Result<(), ClusterError> {
        self.parts.daemons.unless_dead(self.starting.wait()).await
    }

    async fn load_image(&self, _archive: &Path) -> Result<Vec<LoadedImage>, ClusterError> {
        Err(ClusterError::Unsupported { provider: KIND, what: "load images: it runs no pods" })
    }

    async fn dial_node_port(&self, _port: u16) -> Result<Box<dyn Stream>, ClusterError> {
        Err(ClusterError::Unsupported { provider: KIND, what: "reach a node port: it runs no pods" })
    }

    async fn audit_log(&self) -> Result<Option<AuditLog>, ClusterError> {
        Ok(Some(self.parts.components.audit_log()?))
    }

    async fn restart_controllers(&self) -> Result<(), ClusterError> {
        self.ready().await?;
        let collector = match self.parts.accounts {
            true => self.parts.load_controllers()?,
            false => self.parts.load(COLLECTOR, "garbagecollector")?,
        };
        collector.set_to_work()?;
        self.parts.daemons.unless_dead(until_garbage_is_collected(&self.access.client)).await
    }

    async fn listen(&self) -> Result<Option<Callback>, ClusterError> {
        Ok(Some(Callback { listener: loopback()?, host: Ipv4Addr::LOCALHOST.to_string() }))
    }

    async fn died(&self) -> ClusterError {
        self.parts.daemons.died().await.into()
    }

    async fn stop(&self) -> Result<(), ClusterError> {
        self.parts.daemons.kill_all();
        Ok(())
    }
}
