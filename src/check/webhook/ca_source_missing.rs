use std::collections::HashSet;

use super::{
    backend::{NO_CA, blame, has_answered, is_called, leave_to_pods},
    pem::Certificates,
};
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding, Object, ObjectId, Severity,
        rbac::Request,
        webhook::{CaSource, Webhook},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "webhook/ca-source-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A CA is to be injected from a Certificate or Secret that does not exist",
    cause: "cert-manager's injector follows the annotation to the letter, and only logs a wrong one. The annotation is \
            plain text, so it stays behind when an overlay changes a namespace or a name. The API server is left with \
            no CA, and every call fails with \"unable to load root certificates\" or \"unknown authority\".",
    remediation: "write the namespace and name of the server's Certificate into the annotation",
    rule,
};

const CONSENT: &str = "cert-manager.io/allow-direct-injection";

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    // A stale annotation on a webhook that is never called does no harm, unless it is one slip with others.
    let called = facts.hooks().filter(is_called);
    let in_use: HashSet<_> = called.filter_map(|hook| Some(CaSource::of(hook.owner)?.annotation().text())).collect();
    for owner in Webhook::owners(facts.stack) {
        let hooks = Webhook::of(owner);
        let Some(source) =
            CaSource::of(owner).filter(|source| !hooks.is_empty() && in_use.contains(source.annotation().text()))
        else {
            continue;
        };
        out.judged();
        if hooks.iter().any(|hook| has_answered(facts, hook)) {
            continue;
        }
        let has_own =
            |hook: &Webhook<'_>| hook.skips_verification() || Certificates::encoded_in(&hook.ca_bundle()).is_some();
        let severity = if hooks.iter().all(has_own) { Severity::Warning } else { Severity::Error };
        let finding = Finding::new(severity, format!("nothing will inject a CA into {}", owner.name()));
        let finding = finding.at(source.annotation());
        let exists = source.resolve(facts.world).is_some();
        let finding = match (&source, named_by(&source)) {
            (CaSource::ApiServer(_), _) => None,
            (_, None) => Some(finding.label("not of the form namespace/name")),
            (_, Some(named)) if !exists && let Some(reason) = unseen(facts, &named) => {
                out.not_checked(reason);
                None
            }
            (CaSource::Secret(_), Some(secret)) => of_secret(finding, facts, &secret, out),
            _ if exists => None,
            (_, Some(missing)) => Some(of_certificate(finding, facts, &missing, &hooks)),
        };
        if let Some(finding) = finding {
            out.report(blame(finding, facts, &hooks, NO_CA));
        }
    }
}

fn of_certificate(finding: Finding, facts: &Facts<'_>, missing: &ObjectId, hooks: &[Webhook<'_>]) -> Finding {
    let finding = finding.label("no such Certificate");
    let mounted = hooks.iter().find_map(|hook| {
        let (service, port) = hook.service()?;
        let secrets = wiring::resolve(facts.world, &service, port).ok()?.mounted_secrets();
        secrets.iter().find_map(|secret| wiring::certificate_for(facts.world, secret))
    });
    let Some(meant) = mounted.or_else(|| facts.lookalike(missing)) else { return finding };
    finding.help(format!("the stack defines {}/{}", meant.namespace(), meant.name())).related(meant.id())
}

fn of_secret(finding: Finding, facts: &Facts<'_>, secret: &ObjectId, out: &mut Outcome) -> Option<Finding> {
    let (written, maker) = (facts.world.get(secret), wiring::certificate_for(facts.world, secret));
    let consents = |object: Option<&Object>, at| object.is_some_and(|o| o.at(at).get(CONSENT).text() == "true");
    let verb = if written.is_some() { "update" } else { "create" };
    if consents(written, "/metadata/annotations") || consents(maker, "/spec/secretTemplate/annotations") {
        None
    } else if maker.is_none() && facts.stack_may(Request::new(verb, "", "secrets").on(secret)) {
        leave_to_pods(facts, out, format!("{secret}, which holds a CA, may be made"));
        None
    } else if let Some(holder) = maker.or(written) {
        let help = format!("annotate {secret} with `{CONSENT}: \"true\"`");
        Some(finding.label("this Secret does not allow injection").help(help).related(holder.id()))
    } else {
        Some(finding.label("no such Secret").help("write the namespace and name of the Secret that holds the CA"))
    }
}

fn named_by(source: &CaSource<'_>) -> Option<ObjectId> {
    let (namespace, name) = source.reference()?;
    let is_secret = matches!(source, CaSource::Secret(_));
    let (group, kind) = if is_secret { ("", "Secret") } else { ("cert-manager.io", "Certificate") };
    Some(ObjectId::new(group, kind, namespace, name))
}

fn unseen(facts: &Facts<'_>, named: &ObjectId) -> Option<String> {
    // A namespace that was looked into, and in which that kind is not served, has no such object.
    facts.blind_to(&ObjectId::core("Secret", &named.namespace, &named.name))?;
    facts.blind_to(named)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status, all, judge,
        stack_fixture::{CART, INJECTION, StackFixture},
    };

    #[rstest]
    #[case("cert-manager.io/inject-ca-from: old/serving", "no such Certificate")]
    #[case("cert-manager.io/inject-ca-from: serving", "not of the form namespace/name")]
    #[case("cert-manager.io/inject-ca-from-secret: shop/other", "no such Secret")]
    #[case("cert-manager.io/inject-ca-from-secret: shop/tls", "this Secret does not allow injection")]
    fn a_wrong_source_is_named(#[case] annotation: &str, #[case] label: &str) {
        assert_eq!(CHECK.fires(&StackFixture::sound().with(INJECTION, annotation).linted()).label.unwrap(), label);
    }

    #[test]
    fn refusals_become_its_evidence() {
        let words = "failed calling webhook \"carts.shop.example\": unable to load root certificates";
        let evidence = StackFixture::sound().with("shop/serving", "old/serving").plus(CART).refused("first", words);
        let mut errors = judge(&evidence, &all()).findings;
        errors.retain(|finding| finding.severity == Severity::Error);
        assert_eq!(errors.len(), 1, "{errors:#?}");
        assert!(errors[0].observed.as_ref().unwrap().ends_with(words));
        assert_eq!(errors[0].help.as_deref(), Some("the stack defines shop/serving"));
    }

    #[test]
    fn a_secret_that_the_stack_may_make_is_left_open() {
        let fixture = StackFixture::sound()
            .with(INJECTION, "cert-manager.io/inject-ca-from-secret: shop/other")
            .granted("{apiGroups: [''], resources: [secrets], verbs: [create]}");
        assert_eq!(CHECK.status(&fixture.linted()), Status::NotChecked);
    }

    #[test]
    fn an_existing_certificate_passes() {
        assert_eq!(CHECK.status(&StackFixture::sound().linted()), Status::Passed);
    }
}
