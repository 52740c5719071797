//! A local port that leads to a Service. Each connection goes to one of the pods that are ready at that moment.

use std::net::{Ipv4Addr, SocketAddr};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{context::World, error::Stop};
use crate::{
    client,
    host::{Stream, root_cause},
    model::{Field, Object, ObjectId},
    provider::ClusterError,
    suite::Port,
};

/// A port of a Service.
#[derive(Clone, Debug)]
pub struct Destination {
    pub service: ObjectId,
    pub port: Option<Port>,
    /// For gRPC: a port that is named so wins over `port`.
    pub prefer_grpc: bool,
    pub node_port: bool,
}

impl Destination {
    /// `service` is NAME or NAMESPACE/NAME.
    pub fn new(service: &str, namespace: &str, port: Option<&Port>) -> Self {
        let (namespace, name) = service.split_once('/').unwrap_or((namespace, service));
        Self {
            service: ObjectId::core("Service", namespace, name),
            port: port.cloned(),
            prefer_grpc: false,
            node_port: false,
        }
    }

    /// The Service that a host of the cluster's own DNS names.
    pub fn of_host(host: &str, port: Option<u16>) -> Option<Self> {
        match host.split('.').collect::<Vec<_>>()[..] {
            [name, namespace, "svc"] | [name, namespace, "svc", "cluster", "local"] => {
                Some(Self::new(name, namespace, port.map(Port::Number).as_ref()))
            }
            _ => None,
        }
    }

    fn entry<'s>(&self, service: &'s Object) -> Result<Field<'s>, String> {
        let ports: Vec<_> =
            service.at("/spec/ports").items().filter(|port| port.get("protocol").text() == "TCP").collect();
        let says = |word: &str| {
            ports.iter().find(|port| {
                ["name", "appProtocol"]
                    .iter()
                    .any(|key| port.get(key).text().trim_start_matches("kubernetes.io/").starts_with(word))
            })
        };
        let grpc = says("grpc").or_else(|| says("h2c")).filter(|_| self.prefer_grpc);
        let wanted = self.port.clone().unwrap_or(Port::Number(80));
        let found = grpc.or_else(|| {
            ports.iter().find(|port| match &wanted {
                _ if self.port.is_none() && ports.len() == 1 => true,
                Port::Number(number) => port.get("port").int() == Some((*number).into()),
                Port::Name(name) => port.get("name").text() == name,
            })
        });
        found.cloned().ok_or_else(|| format!("{} has no port {wanted}", service.id()))
    }
}

/// Where one connection goes.
enum Hop {
    Node(u16),
    Pod { namespace: String, name: String, port: u16 },
}

impl World<'_> {
    async fn find(&self, kind: &str, id: &ObjectId) -> Result<Object, String> {
        match self.get_core(kind, &id.namespace, &id.name).await {
            Ok(found) => found.ok_or_else(|| format!("there is no {kind} {}/{}", id.namespace, id.name)),
            Err(_) => Err(format!("{id} cannot be read")),
        }
    }

    async fn hop(&self, destination: &Destination) -> Result<Hop, String> {
        let mut service = self.find("Service", &destination.service).await?;
        // Knative points each of its services at its gateway in this way.
        if let Some(other) = Destination::of_host(service.at("/spec/externalName").text(), None) {
            service = self.find("Service", &other.service).await?;
        }
        let (id, entry) = (service.id(), destination.entry(&service)?);
        if destination.node_port {
            return entry.get("nodePort").parse().map(Hop::Node).ok_or_else(|| format!("{id} has no nodePort"));
        }
        let endpoints = self.find("Endpoints", id).await?;
        let mut hops = Vec::new();
        for subset in endpoints.at("/subsets").items() {
            let port = subset.get("ports").items().find(|port| port.get("name").text() == entry.get("name").text());
            let Some(port) = port.and_then(|port| port.get("port").parse()) else { continue };
            for pod in subset.get("addresses").items().map(|address| address.get("targetRef")).filter(Field::exists) {
                hops.push(Hop::Pod {
                    namespace: pod.get("namespace").text().into(),
                    name: pod.get("name").text().into(),
                    port,
                });
            }
        }
        fastrand::choice(hops).ok_or_else(|| format!("{id} has no ready pod"))
    }

    pub async fn leads_somewhere(&self, destination: &Destination) -> bool {
        self.hop(destination).await.is_ok()
    }

    async fn dial(&self, destination: &Destination) -> Result<Box<dyn Stream>, String> {
        let stream = match self.hop(destination).await? {
            Hop::Node(port) => self.cluster.dial_node_port(port).await,
            Hop::Pod { namespace, name, port } => {
                client::connect(&self.cluster.access().client, &namespace, &name, port).await.map_err(Into::into)
            }
        };
        stream.map_err(|error| format!("cannot connect to {}: {}", destination.service, root_cause(&error)))
    }
}

pub struct Tunnel {
    pub address: SocketAddr,
    pub destination: Destination,
    listener: TcpListener,
    /// Why the last connection broke. The client sees only that it closed.
    trouble: Mutex<Option<String>>,
}

impl Tunnel {
    pub async fn open(destination: Destination) -> Result<Self, Stop> {
        let no_socket = |error| Stop::abort(ClusterError::Socket(error));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(no_socket)?;
        Ok(Self {
            address: listener.local_addr().map_err(no_socket)?,
            destination,
            listener,
            trouble: Mutex::default(),
        })
    }

    pub fn take_trouble(&self) -> Option<String> {
        self.trouble.lock().take()
    }

    /// Carries connections for as long as it is polled.
    pub async fn serve(&self, world: &World<'_>) -> Stop {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((client, _)) => connections.push(self.carry(world, client)),
                    Err(error) => return Stop::abort(ClusterError::Socket(error)),
                },
                Some(()) = connections.next() => {}
            }
        }
    }

    /// The kubelet wraps a refused connection in three lines of sandbox ids.
    fn plainly(&self, error: &std::io::Error) -> String {
        match error.to_string() {
            words if words.to_lowercase().contains("connection refused") => {
                format!("connection refused: nothing listens on the target port of {}", self.destination.service)
            }
            words => words,
        }
    }

    async fn carry(&self, world: &World<'_>, mut client: TcpStream) {
        let _ = client.set_nodelay(true);
        let relayed = async {
            let (mut from_server, mut to_server) = tokio::io::split(world.dial(&self.destination).await?);
            let (mut from_client, mut to_client) = client.split();
            let up = async {
                let _ = tokio::io::copy(&mut from_client, &mut to_server).await;
                let _ = to_server.shutdown().await;
                std::future::pending().await
            };
            let down = async {
                let mut buffer = vec![0; 64 << 10];
                loop {
                    let length = from_server.read(&mut buffer).await.map_err(|error| self.plainly(&error))?;
                    if length == 0 || to_client.write_all(&buffer[..length]).await.is_err() {
                        return Ok(());
                    }
                }
            };
            tokio::select! { result = down => result, never = up => never }
        };
        // It is noted before the client's connection closes, and so before the client asks for it.
        if let Err::<(), String>(trouble) = relayed.await {
            *self.trouble.lock() = Some(trouble);
        }
    }
}
