use std::collections::HashMap;

use super::{backend::blame, served::issuer_of};
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding, ObjectId, Symptom,
        webhook::{CaSource, Webhook},
    },
};

pub const CHECK: Check = Check {
    id: "webhook/issuer-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The Certificate of a webhook or aggregated API names an issuer that does not exist",
    cause: "The Certificate stays pending. Its Secret is never made, so the server's pods cannot start, and there is no \
            CA to inject.",
    remediation: "add the issuer to the stack, or declare it as given",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let sourced = |hook: Webhook<'_>| Some(CaSource::of(hook.owner)?.resolve(facts.stack)?.id().clone());
    let mut users: HashMap<_, Vec<_>> = HashMap::new();
    facts.hooks().for_each(|hook| users.entry(sourced(hook.clone())).or_default().push(hook));
    for certificate in facts.stack.of_kind("Certificate") {
        let hooks = users.remove(&Some(certificate.id().clone())).unwrap_or_default();
        let Some(issuer) = issuer_of(certificate).filter(|_| !hooks.is_empty()) else { continue };
        out.judged();
        if facts.world.contains(&issuer) {
            continue;
        }
        if let Some(reason) = facts.blind_to(&issuer) {
            out.not_checked(reason);
            continue;
        }
        // A ClusterIssuer is often the cluster's own, and an Issuer can only be where its namespace was before.
        let is_certain = issuer.namespace_id().is_some_and(|home| facts.stack.contains(&home));
        let mut finding =
            Finding::error_if(is_certain, format!("{} is never issued: there is no {issuer}", certificate.id()))
                .at(&certificate.at("/spec/issuerRef/name"))
                .label(format!("no such {}", issuer.kind));
        let of_kind = |kind: &str| facts.lookalike(&ObjectId { kind: kind.into(), ..issuer.clone() });
        finding = finding.suggests(of_kind("Issuer").or_else(|| of_kind("ClusterIssuer")));
        let secret = certificate.at("/spec/secretName").text();
        let waiting = facts.workloads().filter(|workload| {
            workload.object.namespace() == certificate.namespace()
                && workload.mounted_secrets().iter().any(|name| name.text() == secret)
        });
        finding.explains.extend(waiting.map(|workload| Symptom::NotReady(workload.object.id().clone())));
        out.report(blame(finding, facts, &hooks, &[]));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("{name: other}", Status::Failed)]
    #[case("{name: own, kind: ClusterIssuer}", Status::Warned)]
    #[case("{name: own, kind: Issuer}", Status::Passed)]
    #[case("{name: vault, kind: Signer, group: pki.example}", Status::NotApplicable)]
    fn the_issuer_must_exist(#[case] reference: &str, #[case] expected: Status) {
        assert_eq!(CHECK.status(&StackFixture::sound().with("{name: own}", reference).linted()), expected);
    }
}
