use super::blame;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "webhook/certificate-not-reloaded",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A webhook's server never loads its renewed certificate",
    cause: "The server reads its certificate once, or mounts it with `subPath`, which is never updated. It fails on \
            the day that the old one expires or its CA is replaced. The harness renews nothing itself: this applies \
            when a Secret was renewed during the run, as by a `setup` step that deletes it.",
    remediation: "have the server watch its certificate's files, and mount the whole Secret",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut findings: Vec<(_, Finding)> = Vec::new();
    for hook in Webhook::all(facts.world) {
        let Some(served) = facts.probe.call_of(&hook).and_then(|call| call.certificate.as_ref()) else { continue };
        let Some(renewal) = &served.renewal else { continue };
        out.judged();
        if renewal.serial == served.serial {
            continue;
        }
        let known = findings.iter().position(|(workload, _)| *workload == &renewal.workload);
        let finding = known.map(|index| findings.remove(index).1).unwrap_or_else(|| {
            let failure = facts.probe.failure_of(&hook).map(|words| format!("; {words}")).unwrap_or_default();
            Finding::error(format!("{} does not load the renewed certificate in {}", renewal.workload, renewal.secret))
                .about(&renewal.workload)
                .related(&renewal.secret)
                .observed(format!(
                    "it still serves serial {} for {}, which expires at {}, and the Secret holds serial {}{failure}",
                    served.serial,
                    served.names.join(", "),
                    served.expires,
                    renewal.serial
                ))
        });
        findings.push((&renewal.workload, blame(finding, facts, std::slice::from_ref(&hook), &["x509"])));
    }
    findings.into_iter().for_each(|(_, finding)| out.report(finding));
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{
            Status,
            pods::fixtures::{PodFixture, STACK},
        },
        evidence::probe::{Renewal, ServedCertificate},
        model::ObjectId,
    };

    #[rstest]
    #[case(Some("02"), Status::Failed)]
    #[case(Some("01"), Status::Passed)]
    #[case(None, Status::NotApplicable)]
    fn the_served_serial_is_held_against_the_secrets(#[case] renewed: Option<&str>, #[case] status: Status) {
        let fixture = PodFixture::new(STACK);
        let renewal = renewed.map(|serial| Renewal {
            workload: fixture.probe.pods[0].workload.clone(),
            secret: ObjectId::core("Secret", "default", "tls"),
            serial: serial.into(),
        });
        let served =
            ServedCertificate { names: Vec::new(), serial: "01".into(), expires: jiff::Timestamp::MAX, renewal };
        assert_eq!(CHECK.status(&fixture.hook(|call| call.certificate = Some(served))), status);
    }
}
