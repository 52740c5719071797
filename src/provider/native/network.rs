//! The node's network, and the ways into and out of it. None touches the host's links, routes or firewall.
//!
//! Traffic to the outside goes through slirp4netns, which makes each connection anew as an ordinary program of the
//! host. So no packet with a pod's address can leave, and Service and pod ranges are routed onto a dead end.

use std::{
    fs::File,
    io,
    net::{Ipv4Addr, SocketAddr},
    os::fd::AsRawFd,
    path::Path,
    process::Command,
    sync::Arc,
    thread,
};

use nix::sched::{CloneFlags, setns};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream, UnixStream},
};

use crate::{host::tls::https::serve_all, provider::components::SERVICE_RANGE};

pub const NODE_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 244, 255, 1);
pub const POD_RANGE: &str = "10.244.0.0/20";
pub const DNS_SERVICE_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 10);
pub const API_PORT: u16 = 6443;
/// slirp4netns passes this address's questions to the host's name server.
pub const OUTSIDE_DNS: &str = "192.0.2.3";
/// Reserved for documentation, so it hides no real host.
const UPLINK: &str = "192.0.2";
const UPLINK_SOCKET: &str = "uplink.sock";

/// For `ip -batch`. A bridge with no ports is the dead end: it needs no kernel module that Docker does not.
pub fn links(outside: bool) -> String {
    let default = if outside { format!("via {UPLINK}.2 dev tap0") } else { "dev node0".to_owned() };
    format!(
        "link set lo up
link add node0 type bridge
address add {NODE_ADDRESS}/16 dev node0
link set node0 up
route add {SERVICE_RANGE} dev node0
tuntap add tap0 mode tap
address add {UPLINK}.100/24 dev tap0
link set tap0 mtu 65520 up
route add default {default}
"
    )
}

/// For `iptables-restore`. What cannot be reached is refused at once, not left to time out.
pub fn rules(outside: bool) -> String {
    let closed: &[&str] = if outside { &["node0"] } else { &["node0", "tap0"] };
    let refuse = |link| format!("-A FORWARD -o {link} -j REJECT\n");
    let refusals: String = closed.iter().map(refuse).collect();
    let own = if outside { "" } else { "-A OUTPUT -o tap0 -m conntrack --ctstate NEW -j REJECT\n" };
    format!("*filter\n{refusals}{own}COMMIT\n*nat\n-A POSTROUTING -o tap0 -j MASQUERADE\nCOMMIT\n")
}

/// The node's network namespace.
#[derive(Clone, Debug)]
pub struct Network(Arc<File>);

impl Network {
    pub fn of(pid: u32) -> io::Result<Self> {
        File::open(format!("/proc/{pid}/ns/net")).map(Arc::new).map(Self)
    }

    /// A socket stays in the namespace in which it was made, so a passing thread makes it.
    fn inside<T: Send>(&self, make: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        thread::scope(|scope| {
            let visitor = thread::Builder::new().spawn_scoped(scope, || {
                setns(&*self.0, CloneFlags::CLONE_NEWNET)?;
                make()
            })?;
            visitor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let stream = self.inside(TcpSocket::new_v4)?.connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// Listens on the node's loopback.
    pub fn listen(&self) -> io::Result<std::net::TcpListener> {
        self.inside(|| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
    }

    /// Passes each connection to `door` on to the API server, until this future is dropped.
    pub async fn relay_api(self, door: TcpListener) {
        let relay = |(mut client, _): (TcpStream, _)| {
            let network = self.clone();
            async move {
                client.set_nodelay(true)?;
                let mut server = network.connect((NODE_ADDRESS, API_PORT).into()).await?;
                tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, 1 << 16, 1 << 16).await?;
                Ok(())
            }
        };
        serve_all(|| door.accept(), relay).await;
    }

    /// The command that joins the node to the outside. The host's own loopback stays out of the pods' reach.
    pub fn uplink(&self, slirp4netns: &Path) -> Command {
        let mut command = Command::new(slirp4netns);
        command.args(["--mtu=65520", "--disable-host-loopback", "--netns-type=path", "--api-socket", UPLINK_SOCKET]);
        command.arg(format!("--cidr={UPLINK}.0/24"));
        command.arg(format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())).arg("tap0");
        command
    }
}

/// Has the uplink that runs in `folder` pass a port of the host's loopback on to the API server.
///
/// It outlives the harness, which the relay does not, but takes a burst of connections slowly.
pub async fn publish_api(folder: &Path, port: u16) -> io::Result<()> {
    let forward = json!({"proto": "tcp", "host_addr": "127.0.0.1", "host_port": port, "guest_port": API_PORT});
    let mut socket = UnixStream::connect(folder.join(UPLINK_SOCKET)).await?;
    socket.write_all(json!({"execute": "add_hostfwd", "arguments": forward}).to_string().as_bytes()).await?;
    socket.shutdown().await?;
    let mut answer = Vec::new();
    socket.read_to_end(&mut answer).await?;
    match serde_json::from_slice::<Value>(&answer)?.get("error") {
        Some(error) => Err(io::Error::other(error.to_string())),
        None => Ok(()),
    }
}
