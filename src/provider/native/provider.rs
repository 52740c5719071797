//! A native cluster from start to end.

use std::{net::Ipv4Addr, path::Path};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{net::TcpListener, task::JoinSet};

use super::{
    cgroup::Cgroup,
    machine::Machine,
    network::{NODE_ADDRESS, publish_api},
    node::{CONTROLLERS, Node, Programs},
    sandbox::Sandbox,
    store::Store,
    volumes,
};
use crate::{
    evidence::cluster::LoadedImage,
    host::{Progress, Scratch, Stream, programs},
    manifest::InputError,
    model::ProviderKind,
    provider::{
        Access, AuditLog, Callback, ClusterError, ClusterRequest, Provider,
        access::{self, until, until_garbage_is_collected},
        components::{Components, MASTERS},
        images::Archive,
        supervisor::Supervisor,
    },
};

const KIND: ProviderKind = ProviderKind::Native;

/// The fields are dropped in this order, which is the order of teardown.
pub struct Native {
    access: Access,
    /// What runs in this process: the relay to the API server, and the maker of volumes.
    tasks: Mutex<JoinSet<()>>,
    api_port: u16,
    node: Node,
    store: Store,
    machine: Machine,
}

impl Native {
    /// Returns when pods can run.
    pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<Self, ClusterError> {
        if request.config.is_some() || request.image.is_some() {
            return Err(InputError::new("", "the native provider takes neither `config` nor `image`").into());
        }
        let machine = Machine::inspect()?;
        let asked = request.version_to_fetch(progress).await;
        machine.check_runtime_fits(asked).await?;
        let server = programs::server(asked, progress).await?;
        let version = server.version;
        let programs = Programs { node: programs::node(version, progress).await?, server };
        let scratch = Scratch::new(&KIND.to_string())?;
        let store = Store::claim(&machine).await?;
        let cgroup = Cgroup::create(&scratch)?;
        let components = Components::prepare(&scratch, version, &[&NODE_ADDRESS.to_string()])?;
        let outside = request.outside;
        let (sandbox, first) = Sandbox::create(&scratch, machine.clone(), &store, programs.folders(), outside).await?;
        let node = Node { supervisor: Supervisor::default(), cgroup, programs, components, sandbox, scratch, outside };
        node.supervisor.watch(first);
        node.supervise("slirp4netns", node.sandbox.uplink())?;

        let door = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(ClusterError::Socket)?;
        let api_port = door.local_addr().map_err(ClusterError::Socket)?.port();
        let mut tasks = JoinSet::new();
        tasks.spawn(node.sandbox.network.clone().relay_api(door));
        let url = format!("https://127.0.0.1:{api_port}");
        let kubeconfig = node.components.kubeconfig("kubeconfig", &url, "shakedown", MASTERS)?;
        let client = access::client(&kubeconfig).await?;
        let boot = async {
            tokio::try_join!(node.start_api_server(request.profile), node.start_runtime())?;
            node.start_rest(&client).await?;
            volumes::define_class(&client).await
        };
        node.supervisor.unless_dead(boot).await?;
        tasks.spawn(volumes::provide(client.clone(), node.scratch.path().join("volumes")));
        Ok(Self {
            access: Access::new(client, kubeconfig, version),
            tasks: tasks.into(),
            api_port,
            node,
            store,
            machine,
        })
    }

    async fn end_tasks(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
    }
}

pub async fn prerequisites() -> Result<(), ClusterError> {
    Machine::inspect().map(drop)
}

/// Removes what the node of an ended run left outside its `folder`.
pub async fn clean(folder: &Path) -> Result<(), ClusterError> {
    Cgroup::remove_of(folder)?;
    Store::scrub_idle(&Machine::inspect()?).await
}

#[async_trait]
impl Provider for Native {
    fn access(&self) -> &Access {
        &self.access
    }

    fn scratch(&self) -> &Scratch {
        &self.node.scratch
    }

    async fn load_image(&self, archive: &Path) -> Result<Vec<LoadedImage>, ClusterError> {
        let archive = Archive::open(archive, self.scratch().path()).await?;
        self.store.note_names(archive.names())?;
        self.node.supervisor.unless_dead(self.node.containerd().load(&archive)).await?;
        Ok(archive.loaded())
    }

    async fn dial_node_port(&self, port: u16) -> Result<Box<dyn Stream>, ClusterError> {
        let stream = self.node.sandbox.network.connect((NODE_ADDRESS, port).into()).await;
        Ok(Box::new(stream.map_err(ClusterError::Socket)?))
    }

    async fn audit_log(&self) -> Result<Option<AuditLog>, ClusterError> {
        Ok(Some(self.node.components.audit_log()?))
    }

    async fn restart_controllers(&self) -> Result<(), ClusterError> {
        self.node.supervisor.end(CONTROLLERS);
        self.node.start_controllers()?;
        self.node.supervisor.unless_dead(until_garbage_is_collected(&self.access.client)).await
    }

    async fn listen(&self) -> Result<Option<Callback>, ClusterError> {
        let listener = self.node.sandbox.network.listen().map_err(ClusterError::Socket)?;
        Ok(Some(Callback { listener, host: Ipv4Addr::LOCALHOST.to_string() }))
    }

    async fn keep(&self) -> Result<(), ClusterError> {
        self.end_tasks().await;
        until("slirp4netns to take the API server's port", || publish_api(self.scratch().path(), self.api_port)).await
    }

    async fn died(&self) -> ClusterError {
        self.node.supervisor.died().await.into()
    }

    async fn stop(&self) -> Result<(), ClusterError> {
        self.end_tasks().await;
        self.node.supervisor.end_all();
        Cgroup::remove_of(self.scratch().path())?;
        self.store.scrub(&self.machine).await
    }
}
