use super::second_install::Occurrence;
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding, Object, Phase, Symptom,
        webhook::{CaSource, Webhook, WebhookKind},
    },
};

pub const CHECK: Check = Check {
    id: "idempotency/ca-overwritten",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "Each install puts the shipped caBundle over the injected one",
    cause: "The CA is injected at run time, and the manifest sets `caBundle` as well, often to a placeholder. After \
            each later install the API server distrusts the webhook until the injector has mended it. From Kubernetes \
            1.31 a CRD's valid bundle may not be replaced by an invalid one, so that install is refused.",
    remediation: "remove `caBundle` from the manifest",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for owner in Webhook::owners(facts.stack) {
        let hooks = Webhook::of(owner);
        let is_injected = CaSource::of(owner).is_some_and(|source| source.resolve(facts.world).is_some());
        if !hooks.is_empty() {
            out.judged();
        }
        let shipped = hooks.iter().find(|hook| hook.ca_bundle().exists());
        if let Some(finding) = shipped.and_then(|hook| judge(facts, owner, hook, is_injected)) {
            out.report(finding.phase(Phase::Reinstall).explains(Symptom::Changed(owner.id().clone())));
        }
    }
}

fn judge(facts: &Facts<'_>, owner: &Object, hook: &Webhook<'_>, is_injected: bool) -> Option<Finding> {
    let (id, bundle) = (owner.id(), hook.ca_bundle());
    let refused =
        Finding::error(format!("a second install is refused for {id}")).at(&bundle).label("not a certificate");
    if let Some(refusal) =
        facts.new_refusals().find(|refusal| refusal.object == *id && refusal.status.blames("caBundle"))
    {
        return Some(refused.observed(&refusal.status.message).explains(Symptom::Refused(id.clone())));
    }
    let overwrites = Finding::warning(format!("a second install overwrites the injected CA of {id}"));
    let overwrites = overwrites.at(&bundle).label("the injector sets this");
    let is_validated = hook.kind == WebhookKind::Conversion && facts.setting.kubernetes.minor >= 31;
    let again = facts.stages.iter().flat_map(|stage| &stage.rerendered).find_map(|again| again.get(id));
    match facts.occurrence(id, "caBundle") {
        // The chart makes its own CA each time, which `idempotency/render-differs` reports.
        _ if !is_injected && again.is_some_and(|again| again.at(&bundle.pointer).value != bundle.value) => None,
        Occurrence::Overwritten(words) => Some(overwrites.observed(words)),
        Occurrence::Unknown if is_injected && is_validated && !bundle.text().is_empty() && !hook.has_ca() => {
            Some(refused)
        }
        Occurrence::Unknown if is_injected => Some(overwrites),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, fixtures},
        model::{KubeVersion, Severity},
    };

    fn stack(bundle: &str) -> String {
        format!(
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
             metadata: {{name: carts.shop.example, annotations: {{cert-manager.io/inject-ca-from: default/serving}}}}\n\
             spec: {{conversion: {{strategy: Webhook, webhook: {{clientConfig: {{{bundle}}}}}}}}}\n---\n\
             {{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: serving}}}}"
        )
    }

    #[rstest]
    #[case(30, Severity::Warning)]
    #[case(31, Severity::Error)]
    fn a_placeholder_is_fatal_from_1_31(#[case] minor: u16, #[case] severity: Severity) {
        let mut evidence = fixtures::linted(&stack("caBundle: Cg=="));
        evidence.setting.kubernetes = KubeVersion::minor(minor);
        assert_eq!(CHECK.fires(&evidence).severity, severity);
    }

    #[test]
    fn no_bundle_passes() {
        assert_eq!(CHECK.status(&fixtures::linted(&stack(""))), Status::Passed);
    }
}
