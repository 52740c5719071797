use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Field, Finding, Key, Object, ObjectId, Severity,
        webhook::{CaSource, Webhook},
        wiring,
    },
};

pub const CHECK: Check = Check {
    id: "install/certificate-invalid",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "cert-manager would reject a Certificate, or never issue a usable one",
    cause: "The stand-in is more lenient than cert-manager, so its rules are applied here: to the names, the \
            durations, the issuer and the usages.",
    remediation: "change the field that is named",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let annotations: HashMap<_, _> = Webhook::all(facts.stack)
        .filter_map(|hook| {
            let source = CaSource::of(hook.owner)?;
            Some((source.resolve(facts.stack)?.id(), source.annotation().clone()))
        })
        .collect();
    let managers =
        facts.world.workloads().map(|workload| workload.object).filter(|it| it.name().contains("cert-manager"));
    let homes = managers.map(Object::namespace).chain(["cert-manager"]).collect();
    for certificate in
        facts.stack.of_kind("Certificate").filter(|certificate| certificate.id().group == "cert-manager.io")
    {
        out.judged();
        let certain = invalid(certificate).or_else(|| unusable(facts, certificate, annotations.get(certificate.id())));
        let found = certain
            .map(|fault| (Severity::Error, fault))
            .or_else(|| Some((Severity::Warning, doubtful(facts, certificate, &homes)?)));
        if let Some((severity, (field, cause))) = found {
            out.report(Finding::new(severity, format!("{} {cause}", certificate.id())).at(&field).key(cause));
        }
    }
}

type Fault<'a> = (Field<'a>, &'static str);

/// What its webhook refuses.
fn invalid(certificate: &Object) -> Option<Fault<'_>> {
    const NAMES: [&str; 7] =
        ["commonName", "dnsNames", "ipAddresses", "uris", "emailAddresses", "otherNames", "literalSubject"];
    let spec = certificate.at("/spec");
    let (reference, [duration, renewal]) =
        (spec.get("issuerRef"), ["duration", "renewBefore"].map(|key| spec.get(key)));
    let is_malformed = |field: &Field<'_>| field.exists() && go_duration(field.text()).is_none();
    let lifetime = go_duration(duration.text()).unwrap_or(Duration::from_secs(90 * 24 * 3600));
    let is_own_issuer = ["", "cert-manager.io"].contains(&reference.get("group").text());
    let faults = [
        (spec.get("secretName").text().is_empty(), spec.get("secretName"), "is rejected: it has no secretName"),
        (
            !NAMES.iter().any(|key| spec.get(key).exists()),
            spec.get("dnsNames"),
            "is rejected: it has no name to certify",
        ),
        (
            spec.get("commonName").text().len() > 64,
            spec.get("commonName"),
            "is rejected: its commonName has over 64 bytes",
        ),
        (is_malformed(&duration), duration.clone(), "is rejected: a duration is in h, m or s"),
        (is_malformed(&renewal), renewal.clone(), "is rejected: a duration is in h, m or s"),
        (lifetime < Duration::from_secs(3600), duration, "is rejected: it lasts under an hour"),
        (
            go_duration(renewal.text()).is_some_and(|before| before >= lifetime),
            renewal,
            "is rejected: renewBefore is not less than its duration",
        ),
        (
            is_own_issuer && !["", "Issuer", "ClusterIssuer"].contains(&reference.get("kind").text()),
            reference.get("kind"),
            "is rejected: its issuer is an Issuer or a ClusterIssuer",
        ),
    ];
    faults.into_iter().find(|(holds, ..)| *holds).map(|(_, field, cause)| (field, cause))
}

fn go_duration(text: &str) -> Option<Duration> {
    let is_go = text.ends_with(['h', 'm', 's']) && text.chars().all(|c| c.is_ascii_digit() || ".hmsun".contains(c));
    humantime::parse_duration(text).ok().filter(|_| is_go)
}

fn issuer<'a>(facts: &Facts<'a>, certificate: &Object) -> Option<&'a Object> {
    let reference = certificate.at("/spec/issuerRef");
    let (kind, name) = (reference.get("kind").str().unwrap_or("Issuer"), reference.get("name").text());
    facts.world.find(kind, if kind == "Issuer" { certificate.namespace() } else { "" }, name)
}

/// `annotation` is that of a webhook which takes its CA from this Certificate.
fn unusable<'a>(facts: &Facts<'a>, certificate: &'a Object, annotation: Option<&Field<'a>>) -> Option<Fault<'a>> {
    let (issuer, usages) = (issuer(facts, certificate), certificate.at("/spec/usages"));
    let ca = issuer.and_then(|issuer| {
        wiring::certificate_for(
            facts.stack,
            &ObjectId::core("Secret", issuer.namespace(), issuer.at("/spec/ca/secretName").str()?),
        )
    });
    if let Some(ca) = ca.filter(|ca| ca.at("/spec/isCA").bool() != Some(true)) {
        return Some((ca.at("/spec/isCA"), "is never issued: its issuer's Certificate lacks `isCA: true`"));
    }
    let annotation = annotation?;
    let is_for_clients = usages.strings().any(|usage| usage == "client auth")
        && !usages.strings().any(|usage| usage == "server auth" || usage == "any");
    match () {
        () if annotation.pointer.contains("certmanager.k8s.io") => {
            Some((annotation.clone(), "gives no CA: its cert-manager reads `cert-manager.io/inject-ca-from`"))
        }
        () if is_for_clients && certificate.at("/spec/isCA").bool() != Some(true) => {
            Some((usages, "cannot serve a webhook: it lacks the usage `server auth`"))
        }
        () if issuer.is_some_and(|issuer| issuer.at("/spec/acme").exists()) => {
            Some((annotation.clone(), "gives no CA to inject: ACME returns none"))
        }
        () => None,
    }
}

/// `homes` are the namespaces in which cert-manager may run.
fn doubtful<'a>(facts: &Facts<'a>, certificate: &'a Object, homes: &HashSet<&str>) -> Option<Fault<'a>> {
    if certificate.api_version() != "cert-manager.io/v1"
        && facts.world.definition_of(certificate.id()).is_none()
        && facts.setting.kubernetes.minor >= 22
    {
        return Some((certificate.at("/apiVersion"), "is in a version that cert-manager has not served since 1.6"));
    }
    let name = issuer(facts, certificate).filter(|issuer| issuer.is("ClusterIssuer"))?.at("/spec/ca/secretName");
    let mut makers = facts.stack.with(Key::Issues { namespace: None, secret: name.str()? }).peekable();
    (makers.peek().is_some() && !makers.any(|ca| homes.contains(ca.namespace())))
        .then_some((name, "is never issued: a ClusterIssuer's Secret must be in cert-manager's own namespace"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("dnsNames: [a], duration: 2160h0m0s, renewBefore: 360h", Status::Passed)]
    #[case("dnsNames: [a], duration: 90d", Status::Failed)]
    #[case("dnsNames: [a], duration: 24h, renewBefore: 360h", Status::Failed)]
    #[case("commonName: kserve-webhook-server-service.a-namespace-of-thirty-one-letters.svc", Status::Failed)]
    #[case("isCA: true", Status::Failed)]
    #[case("dnsNames: [a], issuerRef: {name: web}", Status::Failed)]
    fn it_is_held_to_cert_managers_rules(#[case] spec: &str, #[case] expected: Status) {
        let issuer = fixtures::named("cert-manager.io/v1", "Issuer", "spec: {ca: {secretName: tls}}");
        let certificate =
            fixtures::named("cert-manager.io/v1", "Certificate", &format!("spec: {{secretName: tls, {spec}}}"));
        assert_eq!(CHECK.status(&fixtures::linted(&(issuer + &certificate))), expected);
    }

    #[rstest]
    #[case("web", Status::Warned)]
    #[case("cert-manager", Status::Passed)]
    fn a_cluster_issuers_secret_must_be_where_cert_manager_runs(#[case] neighbour: &str, #[case] expected: Status) {
        let issuer = fixtures::named("cert-manager.io/v1", "ClusterIssuer", "spec: {ca: {secretName: tls}}");
        let spec = "spec: {secretName: tls, isCA: true, dnsNames: [a], issuerRef: {kind: ClusterIssuer, name: web}}";
        let certificate = fixtures::named("cert-manager.io/v1", "Certificate", spec);
        let stack = issuer + &certificate + &fixtures::deployment(neighbour, "", "");
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }
}
