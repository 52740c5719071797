use super::{
    backend::{NO_CA, blame, has_answered, is_called, is_completed_at_run_time, leave_to_pods},
    pem::Certificates,
};
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding,
        webhook::{CaSource, Webhook},
    },
};

pub const CHECK: Check = Check {
    id: "webhook/ca-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A webhook or aggregated API has no CA, and nothing is set up to give it one",
    cause: "Its `caBundle` is absent or a placeholder, no annotation asks for one to be injected, and no account of the \
            stack may write it. The API server can never trust the server's certificate.",
    remediation: "annotate it with `cert-manager.io/inject-ca-from: NAMESPACE/CERTIFICATE` and drop the placeholder, or let \
           the account that makes the certificate patch it",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for owner in Webhook::owners(facts.stack) {
        let mut hooks = Webhook::of(owner);
        if !hooks.is_empty() {
            out.judged();
        }
        hooks.retain(|hook| CaSource::of(owner).is_none() && lacks_ca(facts, hook) && !has_answered(facts, hook));
        // A placeholder can keep a CRD from being established, whether or not its webhook is ever called.
        let Some(hook) = hooks.iter().find(|hook| is_called(hook) || !hook.ca_bundle().text().is_empty()) else {
            continue;
        };
        if is_completed_at_run_time(facts, hook) {
            leave_to_pods(facts, out, format!("{} gets its CA", owner.id()));
        } else if let Some(reason) = facts.blind_to(owner.id()) {
            out.not_checked(reason);
        } else {
            let bundle = hook.ca_bundle();
            let finding =
                Finding::error_if(is_called(hook), format!("{} has no CA, and nothing will give it one", owner.id()))
                    .label(if bundle.exists() { "not a certificate" } else { "no caBundle" })
                    .at(&bundle);
            out.report(blame(finding, facts, &hooks, NO_CA));
        }
    }
}

fn lacks_ca(facts: &Facts<'_>, hook: &Webhook<'_>) -> bool {
    let has_one = |hook: &Webhook<'_>| Certificates::encoded_in(&hook.ca_bundle()).is_some();
    // A server with a URL may have a certificate that the system's roots vouch for.
    let is_public = hook.service().is_none() && hook.ca_bundle().text().is_empty();
    // A later stage may have patched it in. What a stand-in supplied proves nothing.
    let live = facts.live.get(hook.owner.id()).filter(|live| !facts.stand_ins.supplied.contains(live.id()));
    let was_given_one = live.into_iter().flat_map(Webhook::of).any(|live| live.name == hook.name && has_one(&live));
    !(is_public || hook.skips_verification() || has_one(hook) || was_given_one)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::pem::minted::Authority, *};
    use crate::check::{
        Status,
        stack_fixture::{INJECTION, StackFixture},
    };

    fn bare() -> StackFixture {
        StackFixture::sound().with(INJECTION, "")
    }

    fn may_patch(name: &str) -> StackFixture {
        bare().granted(&format!(
            "{{apiGroups: ['*'], resources: [validatingwebhookconfigurations], resourceNames: [{name}], verbs: [patch]}}"
        ))
    }

    fn with_api(spec: &str) -> StackFixture {
        StackFixture::sound().plus(&format!(
            "{{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {{name: v1.shop.example}},
              spec: {{service: {{name: door, namespace: shop}}, {spec}}}}}"
        ))
    }

    #[rstest]
    #[case::absent(bare(), Status::Failed)]
    #[case::placeholder(bare().with("clientConfig: {", "clientConfig: {caBundle: Cg==, "), Status::Failed)]
    #[case::may_patch_another(may_patch("other"), Status::Failed)]
    #[case::aggregated_api(with_api("version: v1"), Status::Failed)]
    #[case::may_patch_it(may_patch("rules"), Status::NotChecked)]
    #[case::unverified_api(with_api("insecureSkipTLSVerify: true"), Status::Passed)]
    #[case::public(bare().with("service: {name: door, namespace: shop}", "url: 'https://a.example'"), Status::Passed)]
    #[case::written_out(Authority::generate().trusted(), Status::Passed)]
    fn a_ca_must_come_from_somewhere(#[case] fixture: StackFixture, #[case] expected: Status) {
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }
}
