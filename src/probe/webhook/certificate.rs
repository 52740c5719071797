//! The certificate that a hook's server presents, held against the one in its Secret.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use x509_parser::{extensions::GeneralName, parse_x509_certificate, pem::parse_x509_pem};

use super::backend::Backend;
use crate::{
    evidence::probe::{Renewal, ServedCertificate},
    host::{Wait, timeouts},
    model::{Lineage, Object, Workload},
    probe::{Subject, pod},
};

pub async fn served(subject: Subject<'_>, backend: &Backend<'_>) -> Option<ServedCertificate> {
    let mut served = presented(subject, backend).await?;
    let Some(renewed) = renewed(subject, backend).await else { return Some(served) };
    let age = Duration::try_from(Timestamp::now().duration_since(renewed.written)).unwrap_or_default();
    // A kubelet brings a changed Secret into a pod within a minute or two, and some servers look only every ten seconds.
    let mut wait = Wait::polling_slowly(timeouts().pod_start.saturating_sub(age) + timeouts().listening);
    let mut reached = None;
    while served.serial != renewed.serial && wait.again().await {
        reached = reached.or(renewed.has_reached(backend.pod).then(|| wait.elapsed()));
        if reached.is_some_and(|reached| wait.elapsed() > reached + timeouts().listening) {
            break;
        }
        served = presented(subject, backend).await?;
    }
    let workload = Lineage::new(subject.stack, subject.live).workload(backend.pod).id().clone();
    served.renewal = Some(Renewal { workload, secret: renewed.secret.id().clone(), serial: renewed.serial });
    Some(served)
}

async fn presented(subject: Subject<'_>, backend: &Backend<'_>) -> Option<ServedCertificate> {
    let stream = backend.connect(subject.cluster).await.ok()?;
    describe(stream.get_ref().1.peer_certificates()?.first()?)
}

fn describe(der: &[u8]) -> Option<ServedCertificate> {
    let (_, certificate) = parse_x509_certificate(der).ok()?;
    let names = certificate.subject_alternative_name().ok()?.into_iter().flat_map(|names| &names.value.general_names);
    let names =
        names.filter_map(|name| if let GeneralName::DNSName(name) = name { Some((*name).into()) } else { None });
    Some(ServedCertificate {
        names: names.collect(),
        serial: hex::encode(certificate.raw_serial()),
        expires: Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()?,
        renewal: None,
    })
}

/// A certificate for the hook that was put in a Secret of the pod while the pod ran.
struct Renewed {
    secret: Object,
    key: String,
    pem: Vec<u8>,
    serial: String,
    written: Timestamp,
}

async fn renewed(subject: Subject<'_>, backend: &Backend<'_>) -> Option<Renewed> {
    let started = pod::started(backend.pod)?;
    let secrets = subject.api.resource("v1", "Secret").await.ok()?;
    for name in Workload::of(backend.pod)?.mounted_secrets() {
        let Ok(Some(secret)) = subject.api.get(&secrets, backend.pod.namespace(), name.text()).await else { continue };
        let writes = secret.at("/metadata/managedFields").items().filter_map(|entry| entry.get("time").parse());
        let Some(written) = writes.max().filter(|written: &Timestamp| *written > started) else { continue };
        // A self-signed certificate is there twice, the second time as its own CA.
        let files = secret.at("/data").entries().filter(|(key, _)| !key.starts_with("ca"));
        let found = files.into_iter().find_map(|(key, value)| {
            let pem = STANDARD.decode(value.text()).ok()?;
            let certificate = describe(&parse_x509_pem(&pem).ok()?.1.contents)?;
            let renewed = Renewed { secret: secret.clone(), key: key.into(), pem, serial: certificate.serial, written };
            certificate.names.contains(&backend.host).then_some(renewed)
        });
        if found.is_some() {
            return found;
        }
    }
    None
}

impl Renewed {
    /// Whether the pod is seen to have the new file.
    fn has_reached(&self, pod: &Object) -> bool {
        let volumes = pod.at("/spec/volumes").items();
        let mut volumes = volumes.filter(|volume| volume.at("/secret/secretName").text() == self.secret.name());
        let Some(volume) = volumes.next().map(|volume| volume.get("name").text()) else { return false };
        pod.at("/spec/containers").items().any(|container| {
            let mut mounts = container.get("volumeMounts").items().filter(|mount| mount.get("name").text() == volume);
            mounts.any(|mount| {
                let path = format!("{}/{}", mount.get("mountPath").text(), self.key);
                pod::read_file(pod, container.get("name").text(), &path).is_some_and(|bytes| bytes == self.pem)
            })
        })
    }
}
