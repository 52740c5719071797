use super::{
    backend::{blame, is_completed_at_run_time},
    pem::Certificates,
    served::{Served, issuer_of},
};
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Object, ObjectId, Objects,
        webhook::{CaSource, Webhook},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "webhook/certificate-untrusted",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The server of a webhook or aggregated API has its certificate from another CA than the one trusted",
    cause: "The CA comes from one place and the mounted certificate from another. Two Certificates of a self-signed \
            issuer share no CA either. Every call fails with \"certificate signed by unknown authority\".",
    remediation: "inject the CA from the Certificate whose Secret the server mounts",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (callee, served) in Served::all(facts, out) {
        let distrusts = |hook| distrust(facts, hook, &served).map(|field| (hook.clone(), field));
        let (hooks, fields): (Vec<_>, Vec<_>) = callee.hooks.iter().filter_map(distrusts).unzip();
        let Some(field) = fields.first() else { continue };
        let holder = served.field().object.id();
        let mut finding = callee
            .fault(format!("{} trusts a CA that did not sign {holder}, which its server presents", field.object.id()))
            .at(field)
            .label("another CA")
            .related(holder);
        if matches!(served, Served::Written(..)) {
            finding = finding.help(format!("put the CA that signed {holder} into `caBundle`"));
        }
        out.report(blame(finding, facts, &hooks, &["unknown authority"]));
    }
}

/// The field that gives the hook a CA, if that is surely not the served certificate's.
fn distrust<'a>(facts: &Facts<'a>, hook: &Webhook<'a>, served: &Served<'a>) -> Option<Field<'a>> {
    let Some(source) = CaSource::of(hook.owner) else {
        let bundle = Certificates::encoded_in(&hook.ca_bundle()).filter(|_| !is_completed_at_run_time(facts, hook))?;
        let is_foreign = match served {
            Served::Written(chain, _) => !chain.lead_to(&bundle),
            Served::Issued(certificate) => generated_root(facts.world, certificate).is_some(),
        };
        return is_foreign.then(|| hook.ca_bundle());
    };
    let named = source.resolve(facts.world)?;
    let injected = if named.is("Secret") { wiring::certificate_for(facts.world, named.id())? } else { named };
    let trusted = generated_root(facts.world, injected)?;
    let is_foreign = match served {
        Served::Written(..) => true,
        Served::Issued(certificate) => generated_root(facts.world, certificate)? != trusted,
    };
    is_foreign.then(|| source.annotation().clone())
}

/// The self-signed Certificate at the top of a chain. Its key is drawn on the cluster, so nothing else matches it.
fn generated_root<'a>(world: &'a Objects, mut certificate: &'a Object) -> Option<&'a ObjectId> {
    // Issuers may refer to each other in a ring.
    const LONGEST_CHAIN: usize = 8;
    for _ in 0..LONGEST_CHAIN {
        let issuer = world.get(&issuer_of(certificate)?)?;
        if issuer.at("/spec/selfSigned").exists() {
            return Some(certificate.id());
        }
        let secret = issuer.at("/spec/ca/secretName").str()?;
        certificate = wiring::certificate_for(world, &ObjectId::core("Secret", issuer.namespace(), secret))?;
    }
    None
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::pem::minted::Authority, *};
    use crate::check::{Status, stack_fixture::StackFixture};

    fn injected_from_another() -> StackFixture {
        StackFixture::sound().with("shop/serving", "shop/root").plus(
            "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: root, namespace: shop},
              spec: {secretName: root, isCA: true, issuerRef: {kind: Issuer, name: own}}}",
        )
    }

    fn signed_by_the_other() -> StackFixture {
        injected_from_another().with("issuerRef: {name: own}", "issuerRef: {name: signer}").plus(
            "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: signer, namespace: shop},
              spec: {ca: {secretName: root}}}",
        )
    }

    fn written_out(same_authority: bool) -> StackFixture {
        let (signer, other) = (Authority::generate(), Authority::generate());
        signer.serving(if same_authority { signer.trusted() } else { other.trusted() }, "door.shop.svc", 3000)
    }

    #[rstest]
    #[case::two_self_signed(injected_from_another(), Status::Failed)]
    #[case::fixed_ca_for_a_fresh_key(Authority::generate().trusted(), Status::Failed)]
    #[case::other_fixed_ca(written_out(false), Status::Failed)]
    #[case::same_fixed_ca(written_out(true), Status::Passed)]
    #[case::chain(signed_by_the_other(), Status::Passed)]
    #[case::same_certificate(StackFixture::sound(), Status::Passed)]
    fn the_served_certificate_must_lead_to_the_ca(#[case] fixture: StackFixture, #[case] expected: Status) {
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }
}
