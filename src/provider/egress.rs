//! The socket at which every connection that a bare API server makes arrives, so that none leaves the machine.

use std::{
    fs, io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::{TcpListener, UnixListener};

use super::ClusterError;
use crate::{
    host::{Scratch, Stream},
    model::KubeVersion,
};

const SOCKET: &str = "egress.sock";

/// Where an [`Egress`] listens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum EgressAddress {
    /// A Unix socket in this folder.
    Folder(PathBuf),
    Loopback(SocketAddr),
}

/// Takes HTTP `CONNECT` requests.
pub enum Egress {
    Unix(UnixListener, PathBuf),
    Tcp(TcpListener, SocketAddr),
}

impl Egress {
    pub async fn new(scratch: &Scratch, version: KubeVersion) -> Result<Self, ClusterError> {
        // 1.17 ignores an egress selector, but honours a proxy.
        let address = match version.minor {
            ..18 => EgressAddress::Loopback((Ipv4Addr::LOCALHOST, 0).into()),
            _ => EgressAddress::Folder(scratch.path().to_owned()),
        };
        Self::bind(address).await.map_err(ClusterError::Socket)
    }

    pub async fn bind(address: EgressAddress) -> io::Result<Self> {
        match address {
            EgressAddress::Folder(folder) => Ok(Self::Unix(bind_in(&folder)?, folder)),
            EgressAddress::Loopback(address) => {
                let listener = TcpListener::bind(address).await?;
                let address = listener.local_addr()?;
                Ok(Self::Tcp(listener, address))
            }
        }
    }

    pub fn address(&self) -> EgressAddress {
        match self {
            Self::Unix(_, folder) => EgressAddress::Folder(folder.clone()),
            Self::Tcp(_, address) => EgressAddress::Loopback(*address),
        }
    }

    /// Makes an API server that starts in the scratch folder dial through this socket.
    pub fn capture(
        &self,
        api_server: &mut Command,
        scratch: &Scratch,
        version: KubeVersion,
    ) -> Result<(), ClusterError> {
        if let Self::Tcp(_, address) = self {
            api_server.envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, format!("http://{address}"))));
            return Ok(());
        }
        let selection = |name| json!({"name": name, "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": SOCKET}}}});
        let control_plane = if version.minor < 20 { "master" } else { "controlplane" };
        let config = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [selection("cluster"), selection(control_plane)],
        });
        api_server.arg("--egress-selector-config-file").arg(scratch.write("egress.json", config.to_string())?);
        Ok(())
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Unix(listener, _) => Ok(Box::new(listener.accept().await?.0)),
            Self::Tcp(listener, _) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                Ok(Box::new(stream))
            }
        }
    }
}

fn bind_in(folder: &Path) -> io::Result<UnixListener> {
    let path = folder.join(SOCKET);
    if path.exists() {
        fs::remove_file(&path)?;
    }
    match UnixListener::bind(path) {
        // The path is too long for a socket's address; the folder's descriptor has a short one.
        #[cfg(target_os = "linux")]
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            let folder = fs::File::open(folder)?;
            UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", std::os::fd::AsRawFd::as_raw_fd(&folder)))
        }
        other => other,
    }
}
