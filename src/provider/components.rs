//! The files and arguments of etcd, the API server and the controller manager.
//!
//! Arguments name files relative to the scratch folder, where daemons start. That keeps the paths of sockets below the
//! kernel's limit of about a hundred bytes, however deep the folder lies.

use std::{fs::File, io::BufReader, net::IpAddr, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{ClusterError, access, audit, profile_flags::api_server_flags};
use crate::{
    host::{
        FileError, Scratch,
        tls::pki::{self, Authority, Identity},
    },
    model::{KubeVersion, Profile},
};

pub const SERVICE_RANGE: &str = "10.96.0.0/16";
/// The address of the Service `kubernetes`.
pub const API_SERVICE_ADDRESS: &str = "10.96.0.1";
/// The group that the API server lets do anything.
pub const MASTERS: Option<&str> = Some("system:masters");

/// etcd wants a host and a port even in a socket's name. Only this user can reach a socket in the scratch folder, and
/// it cannot clash with another run's.
const ETCD_SOCKET: &str = "etcd:1";
const AUDIT_LOG: &str = "audit.log";

/// One control plane's keys and settings, on disk in its scratch folder.
pub struct Components {
    /// Signs the API server's certificate and those of its clients. Its own is in `ca.crt`.
    pub authority: Authority,
    scratch: Scratch,
    version: KubeVersion,
}

impl Components {
    /// `names` are the API server's names and addresses besides loopback and those of its Service.
    pub fn prepare(scratch: &Scratch, version: KubeVersion, names: &[&str]) -> Result<Self, ClusterError> {
        let components = Self { authority: Authority::new("shakedown")?, scratch: scratch.clone(), version };
        let Self { authority, .. } = &components;
        let usual = ["127.0.0.1", "localhost", API_SERVICE_ADDRESS, "kubernetes", "kubernetes.default"];
        let qualified = ["kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];
        components.write_identity("ca", &authority.identity())?;
        components.write_identity("apiserver", &authority.server(&[&usual, &qualified[..], names].concat())?)?;
        let front_proxy = Authority::new("shakedown-front-proxy")?;
        scratch.write("front-proxy-ca.crt", &front_proxy.certificate)?;
        components.write_identity("front-proxy", &front_proxy.client("front-proxy", None)?)?;
        let accounts = pki::new_key()?;
        scratch.write("accounts.key", accounts.serialize_pem())?;
        scratch.write("accounts.pub", accounts.public_key_pem())?;
        scratch.write("audit-policy.yaml", audit::POLICY)?;
        Ok(components)
    }

    /// Writes `<name>.crt` and `<name>.key`.
    pub fn write_identity(&self, name: &str, identity: &Identity) -> Result<(), FileError> {
        self.scratch.write(&format!("{name}.crt"), &identity.certificate)?;
        self.scratch.write(&format!("{name}.key"), &identity.key).map(drop)
    }

    /// Writes a kubeconfig for a new user, and returns its path.
    pub fn kubeconfig(
        &self,
        file: &str,
        server: &str,
        user: &str,
        group: Option<&str>,
    ) -> Result<PathBuf, ClusterError> {
        let identity = self.authority.client(user, group)?;
        let data = |pem: &str| BASE64_STANDARD.encode(pem);
        let cluster = json!({"server": server, "certificate-authority-data": data(&self.authority.certificate)});
        let user =
            json!({"client-certificate-data": data(&identity.certificate), "client-key-data": data(&identity.key)});
        let config = access::kubeconfig("shakedown", &cluster, &user, None);
        Ok(self.scratch.write(file, format!("{config:#}"))?)
    }

    /// Nothing need survive a crash, so nothing is synced; with no peers, the election can be short.
    pub fn etcd(&self) -> Vec<String> {
        let peer = "unix://etcd-peer:1";
        flags([
            ("data-dir", "etcd"),
            ("listen-client-urls", &format!("unix://{ETCD_SOCKET}")),
            ("advertise-client-urls", &format!("unix://{ETCD_SOCKET}")),
            ("listen-peer-urls", peer),
            ("initial-advertise-peer-urls", peer),
            ("initial-cluster", &format!("default={peer}")),
            ("heartbeat-interval", "10"),
            ("election-timeout", "50"),
            ("unsafe-no-fsync", "true"),
            ("enable-grpc-gateway", "false"),
        ])
    }

    /// Waits for etcd's socket. An API server that starts before it is there backs off for a whole second.
    pub async fn until_etcd_listens(&self) -> Result<(), ClusterError> {
        let socket = self.scratch.path().join(ETCD_SOCKET);
        access::until("etcd", || std::future::ready(socket.metadata())).await.map(drop)
    }

    pub fn api_server(&self, address: IpAddr, port: u16, profile: Profile) -> Vec<String> {
        let mut args = flags([
            ("etcd-servers", format!("unix://{ETCD_SOCKET}").as_str()),
            ("bind-address", &address.to_string()),
            ("advertise-address", &address.to_string()),
            ("secure-port", &port.to_string()),
            ("tls-cert-file", "apiserver.crt"),
            ("tls-private-key-file", "apiserver.key"),
            ("client-ca-file", "ca.crt"),
            ("anonymous-auth", "false"),
            ("authorization-mode", "Node,RBAC"),
            ("allow-privileged", "true"),
            ("profiling", "false"),
            ("service-cluster-ip-range", SERVICE_RANGE),
            ("service-account-issuer", "https://kubernetes.default.svc.cluster.local"),
            ("service-account-key-file", "accounts.pub"),
            ("service-account-signing-key-file", "accounts.key"),
            ("requestheader-client-ca-file", "front-proxy-ca.crt"),
            ("requestheader-allowed-names", "front-proxy"),
            ("requestheader-username-headers", "X-Remote-User"),
            ("requestheader-group-headers", "X-Remote-Group"),
            ("requestheader-extra-headers-prefix", "X-Remote-Extra-"),
            ("proxy-client-cert-file", "front-proxy.crt"),
            ("proxy-client-key-file", "front-proxy.key"),
            ("audit-policy-file", "audit-policy.yaml"),
            ("audit-log-path", AUDIT_LOG),
        ]);
        args.extend(flags(api_server_flags(profile)));
        // Old servers would open a port with no authentication at all.
        args.extend(flags((self.version.minor < 20).then_some(("insecure-port", "0"))));
        args
    }

    /// It serves no port, so runs cannot clash.
    pub fn controller_manager(&self, kubeconfig: &str) -> Vec<String> {
        let mut args = flags([
            ("kubeconfig", kubeconfig),
            ("secure-port", "0"),
            ("leader-elect", "false"),
            ("kube-api-qps", "1000"),
            ("kube-api-burst", "2000"),
            ("root-ca-file", "ca.crt"),
            ("service-account-private-key-file", "accounts.key"),
            ("cluster-signing-cert-file", "ca.crt"),
            ("cluster-signing-key-file", "ca.key"),
            // The default is a folder under /usr, which it would make.
            ("flex-volume-plugin-dir", "volume-plugins"),
        ]);
        args.extend(flags((self.version.minor < 22).then_some(("port", "0"))));
        args
    }

    /// The audit log so far.
    pub fn audit_log(&self) -> Result<audit::AuditLog, FileError> {
        let path = self.scratch.path().join(AUDIT_LOG);
        Ok(audit::AuditLog::read(BufReader::new(File::open(&path).map_err(FileError::at("read", &path))?)))
    }
}

/// Spells pairs as `--name=value`.
pub fn flags<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    pairs.into_iter().map(|(name, value)| format!("--{name}={value}")).collect()
}
