//! A direct TLS connection to a pod behind a hook.

use std::{error::Error, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    cluster::{self, Cluster, Stream},
    model::{Object, Objects, Workload, exposure, hook::Hook},
};

/// The longest that the API server would wait for a webhook.
pub const DEADLINE: Duration = Duration::from_secs(30);

/// Only ever quoted, as the reason why something could not be tried.
pub type Obstacle = Box<dyn Error + Send + Sync>;

pub struct Backend<'a> {
    pub pod: &'a Object,
    port: u16,
    pub host: String,
}

impl<'a> Backend<'a> {
    /// A ready pod to which the hook's Service leads.
    pub fn of(hook: &Hook<'_>, live: &'a Objects) -> Option<Self> {
        let (service, port) = hook.service()?;
        let mut pods = live.of_kind("Pod").filter(|pod| pod.has_condition("Ready") && !pod.is_deleted());
        pods.find_map(|pod| {
            let exposed = exposure::of(live, &Workload::of(pod)?).into_iter().find(|exposed| {
                *exposed.entry.object.id() == service && exposed.entry.get("port").int() == Some(port) && !exposed.udp
            })?;
            Some(Self { pod, port: exposed.port, host: hook.host()? })
        })
    }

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
            let stream = cluster::connect(client, self.pod.namespace(), self.pod.name(), self.port).await?;
            Ok(TlsConnector::from(Arc::new(config)).connect(name, stream).await?)
        };
        tokio::time::timeout(DEADLINE, handshake).await?
    }
}

/// The API server's own call has judged the certificate, and vouches for the tunnel to the pod. Here a wrong
/// certificate is to be seen, not refused.
#[derive(Debug)]
struct AnyCertificate(&'static CryptoProvider);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.0.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.0.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
