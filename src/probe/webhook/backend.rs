//! A direct TLS connection to a pod behind a hook.

use std::{error::Error, sync::Arc};

use rustls::{ClientConfig, crypto::CryptoProvider, pki_types::ServerName};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    client,
    cluster::Cluster,
    host::{Stream, timeouts, tls::AnyCertificate},
    model::{Lineage, Object, Objects, Workload, exposure, webhook::Webhook},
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

/// The hooks that lead to a ready pod, where the hook or the pod is the stack's doing.
pub fn hooks_with_ready_pod<'a>(stack: &Objects, live: &'a Objects) -> Vec<Webhook<'a>> {
    let lineage = Lineage::new(stack, live);
    let is_ours = |hook: &Webhook<'_>| {
        Backend::of(hook, live).is_some_and(|to| lineage.is_of_stack(hook.owner) || lineage.is_of_stack(to.pod))
    };
    Webhook::all(live).filter(|hook| !hook.owner.is_of_harness() && is_ours(hook)).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::declared("MutatingWebhookConfiguration", "True", 1)]
    #[case::made_by_an_operator("Mesh", "True", 1)]
    #[case::not_ready("Mesh", "False", 0)]
    #[case::anothers("Service", "True", 0)]
    fn a_hook_is_awaited_if_the_stack_declares_or_serves_it(
        #[case] shipped: &str,
        #[case] ready: &str,
        #[case] count: usize,
    ) {
        let (name, pod) = (json!({"name": "a", "namespace": "mesh"}), json!({"app": "a"}));
        let live = Objects::from_iter([
            json!({"apiVersion": "example.test/v1", "kind": "Mesh", "metadata": {"name": "a", "uid": "1"}}),
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
                "metadata": {"name": "a"}, "webhooks": [{"name": "a.example.test", "clientConfig": {"service": name}}]}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": name,
                "spec": {"selector": pod, "ports": [{"port": 443}]}}),
            json!({"apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": "a", "namespace": "mesh", "labels": pod, "ownerReferences": [{"uid": "1"}]},
                "spec": {"containers": [{"name": "a"}]}, "status": {"conditions": [{"type": "Ready", "status": ready}]}}),
        ].map(Object::new));
        let stack = live.iter().filter(|object| object.id().kind == shipped).collect();
        assert_eq!(hooks_with_ready_pod(&stack, &live).len(), count);
    }
}
