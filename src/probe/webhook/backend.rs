//! A direct TLS connection to a pod behind a hook.

use std::{error::Error, sync::Arc};

use rustls::{ClientConfig, crypto::CryptoProvider, pki_types::ServerName};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    client,
    cluster::Cluster,
    host::{Stream, timeouts, tls::AnyCertificate},
    model::{Object, Objects, Workload, exposure, webhook::Webhook},
};

/// Only ever quoted, as the reason why something could not be tried.
pub type Obstacle = Box<dyn Error + Send + Sync>;

pub struct Backend<'a> {
    pub pod: &'a Object,
    port: u16,
    pub host: String,
}

impl<'a> Backend<'a> {
    /// A ready pod to which the hook's Service leads.
    pub fn of(hook: &Webhook<'_>, live: &'a Objects) -> Option<Self> {
        let (service, port) = hook.service()?;
        let mut pods = live.of_kind("Pod").filter(|pod| pod.has_condition("Ready") && !pod.is_deleted());
        pods.find_map(|pod| {
            let exposed = exposure::of(live, &Workload::of(pod)?).into_iter().find(|exposed| {
                *exposed.entry.object.id() == service && exposed.entry.get("port").int() == Some(port) && !exposed.udp
            })?;
            Some(Self { pod, port: exposed.port, host: hook.host()? })
        })
    }

    /// The API server's own call has judged the certificate. Here a wrong one is to be seen, not refused.
    pub async fn connect(&self, cluster: &Cluster) -> Result<TlsStream<Box<dyn Stream>>, Obstacle> {
        let crypto = CryptoProvider::get_default().ok_or("no TLS implementation is installed")?;
        let config = ClientConfig::builder_with_provider(Arc::clone(crypto))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyCertificate(crypto)))
            .with_no_client_auth();
        let name = ServerName::try_from(self.host.clone())?;
        let handshake = async {
            let client = &cluster.access().client;
            let stream = client::connect(client, self.pod.namespace(), self.pod.name(), self.port).await?;
            Ok(TlsConnector::from(Arc::new(config)).connect(name, stream).await?)
        };
        tokio::time::timeout(timeouts().answer, handshake).await?
    }
}
