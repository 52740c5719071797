//! Installs the stack on a cluster that has no release of it.

use async_trait::async_trait;

use super::RunPhase;
use crate::{
    evidence::install::{NotReadyObject, NotReadyReason},
    model::{Object, ObjectId, Objects, Phase, Workload, wiring},
    run::{Failure, Session},
    scenario::Scenarios,
    stand_in,
    suite::StageList,
};

pub struct Install;

#[async_trait(?Send)]
impl RunPhase for Install {
    fn phase(&self) -> Phase {
        Phase::Install
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        !session.includes(Phase::Upgrade)
    }

    async fn run(&self, session: &mut Session<'_>, _: &mut Scenarios<'_>) -> Result<(), Failure> {
        let pass = session.install(StageList::Install, Phase::Install).await?;
        let live = session.target.cluster.cache().objects();
        if let Some(doubt) = pass.unsettled.iter().find_map(|unsettled| may_be_for_stand_in(unsettled, &live)) {
            return Err(Failure::Machine(doubt));
        }
        session.evidence.install = Some(pass);
        Ok(())
    }
}

/// A pod that fails with a certificate which is not as it was asked for is not the stack's fault.
fn may_be_for_stand_in(unsettled: &NotReadyObject, live: &Objects) -> Option<String> {
    let workload =
        Workload::of(live.get(&unsettled.object).filter(|_| unsettled.kind == NotReadyReason::PodsFailing)?)?;
    workload.mounted_secrets().iter().find_map(|name| {
        let secret = live.get(&ObjectId::core("Secret", workload.object.namespace(), name.text()))?;
        let certificate = wiring::certificate_for(live, secret.id()).filter(|_| Object::is_of_harness(secret))?;
        Some(format!(
            "the pods of {} fail ({}), and the stand-in for cert-manager cannot issue the `{}` of their {}: \
             install the real cert-manager with --given",
            unsettled.object,
            unsettled.cause,
            stand_in::beyond_stand_in(certificate)?,
            certificate.id()
        ))
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::fixtures::objects;

    #[rstest]
    #[case("keystores: {pkcs12: {create: true}}", true)]
    #[case("privateKey: {algorithm: RSA}", true)]
    #[case("dnsNames: [a]", false)]
    fn a_failing_pod_is_not_blamed_for_what_the_stand_in_cannot_issue(#[case] asked: &str, #[case] is_doubted: bool) {
        let live = objects(&format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{volumes: [{{secret: {{secretName: tls}}}}]}}}}\n---\n\
             {{apiVersion: v1, kind: Secret, metadata: {{name: tls, labels: {{app.kubernetes.io/managed-by: shakedown}}}}}}\n---\n\
             {{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: c}}, spec: {{secretName: tls, {asked}}}}}"
        ));
        let object = ObjectId::core("Pod", "default", "a");
        let unsettled = NotReadyObject { object, kind: NotReadyReason::PodsFailing, cause: "exit code 1".into() };
        assert_eq!(may_be_for_stand_in(&unsettled, &live).is_some(), is_doubted);
    }
}
