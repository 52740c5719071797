//! Has the stack's Certificates issued again, as `cmctl renew` does.

use jiff::{Timestamp, Unit};
use serde_json::json;

use super::Rig;
use crate::{
    client::{WriteOptions, answer},
    evidence::{resilience::Rotation, runtime::Cause},
    host::timeouts,
    install::InstallError,
    model::{Lineage, Object, ObjectId, Workload},
};

fn secret_of(certificate: &Object) -> ObjectId {
    ObjectId::core("Secret", certificate.namespace(), certificate.at("/spec/secretName").text())
}

impl Rig<'_> {
    /// Those that are signed in the cluster. An outside authority limits how often it may be asked.
    pub fn certificates(&self) -> Vec<Object> {
        let (own, live) = (self.own(), self.cluster.cache().objects());
        let lineage = Lineage::new(&self.stack, &own);
        let is_signed_here = |certificate: &Object| {
            let reference = certificate.at("/spec/issuerRef");
            let kind = reference.get("kind").str().unwrap_or("Issuer");
            let issuer = live.find(
                kind,
                if kind == "Issuer" { certificate.namespace() } else { "" },
                reference.get("name").text(),
            );
            issuer.is_some_and(|issuer| issuer.at("/spec/selfSigned").exists() || issuer.at("/spec/ca").exists())
        };
        let of_stack = own.of_kind("Certificate").filter(|certificate| lineage.is_of_stack(certificate));
        of_stack
            .filter(|certificate| certificate.has_condition("Ready") && is_signed_here(certificate))
            .cloned()
            .collect()
    }

    pub async fn rotate(&self, certificates: Vec<Object>) -> Result<Rotation, InstallError> {
        let _shaking = self.cluster.disturb(Cause::Shake);
        let (authorities, leaves): (Vec<_>, Vec<_>) =
            certificates.iter().partition(|certificate| certificate.at("/spec/isCA").bool() == Some(true));
        let mut rotation = Rotation::default();
        for certificates in [authorities, leaves] {
            self.renew(&certificates, &mut rotation).await?;
        }
        self.cluster.stand_ins_settled().await?;
        // A kubelet takes up to two minutes to bring a changed Secret into a pod, unless the pod changes too.
        let touch = json!({"metadata": {"annotations": {"shakedown/certificate-renewed": "true"}}});
        for pod in self.own().of_kind("Pod") {
            let mut mounted = Workload::of(pod).into_iter().flat_map(|pod| pod.mounted_secrets());
            if mounted.any(|name| rotation.secrets.contains(&ObjectId::core("Secret", pod.namespace(), name.text()))) {
                _ = answer(self.api.patch(pod, &touch, WriteOptions::default()).await)?;
            }
        }
        self.recovered().await;
        rotation.hooks = self.call_hooks().await?;
        Ok(rotation)
    }

    async fn renew(&self, certificates: &[&Object], rotation: &mut Rotation) -> Result<(), InstallError> {
        let pem = |certificate: &Object| {
            self.cluster.cache().get(&secret_of(certificate)).map(|secret| secret.at("/data/tls.crt").value.clone())
        };
        let mut asked = Vec::new();
        for &certificate in certificates {
            let mut conditions =
                Vec::from_iter(certificate.at("/status/conditions").items().map(|it| it.value.clone()));
            conditions.retain(|condition| condition["type"] != "Issuing");
            conditions.push(json!({
                "type": "Issuing",
                "status": "True",
                "reason": "ManuallyTriggered",
                "message": "Renewed by shakedown",
                "lastTransitionTime": Timestamp::now().round(Unit::Second).ok(),
                "observedGeneration": certificate.at("/metadata/generation").value,
            }));
            let (old, status) = (pem(certificate), json!({"conditions": conditions}));
            match answer(self.api.patch_status(certificate, &status, WriteOptions::default()).await)? {
                Ok(_) => asked.push((certificate, old)),
                Err(_) => rotation.unissued.push(certificate.id().clone()),
            }
        }
        self.until(timeouts().propagation, || asked.iter().all(|(certificate, old)| pem(certificate) != *old)).await;
        for (certificate, old) in asked {
            match pem(certificate) == old {
                true => rotation.unissued.push(certificate.id().clone()),
                false => rotation.secrets.push(secret_of(certificate)),
            }
        }
        Ok(())
    }
}
