//! Issuing certificates as cert-manager does: with exactly the names asked for, right or wrong.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    super::{
        change::{Action, Change, StandIn},
        secret::{entry, holds_certificate},
    },
    ca_of,
};
use crate::{
    client::own,
    host::tls::pki::{Authority, Subject},
    model::{Object, ObjectId, Objects, wiring},
};

/// On a Secret: a digest of the request that it was issued for.
const ISSUED_FOR: &str = "shakedown/issued-for";
const RENEWED_AT: &str = "shakedown/renewed-at";
/// Where cert-manager looks for the Secrets of ClusterIssuers, unless it is told otherwise.
const CLUSTER_RESOURCES: &str = "cert-manager";

enum Signer<'a> {
    Itself,
    /// The CA in this Secret.
    Secret(&'a Object),
    /// ACME, Vault and the like, which cannot be asked from here.
    Outside,
}

/// The writes that bring Secrets, and the status of Certificates and issuers, up to date.
pub fn issue(objects: &Objects, own_ca: &Authority) -> Vec<Change> {
    let issuers = objects.of_kind("Issuer").chain(objects.of_kind("ClusterIssuer"));
    let mut changes: Vec<_> = issuers.filter_map(|issuer| report(issuer, signer_of(objects, issuer).err())).collect();
    for certificate in objects.of_kind("Certificate").filter(|certificate| !certificate.is_deleted()) {
        changes.extend(match renew(objects, certificate, own_ca) {
            Ok(Some(secret)) => Some(secret),
            outcome => report(certificate, outcome.err()),
        });
    }
    changes
}

/// What a Certificate asks for that a pod may rely on, and that only the real cert-manager makes.
pub fn beyond_stand_in(certificate: &Object) -> Option<&'static str> {
    let spec = certificate.at("/spec");
    let algorithm = spec.at("/privateKey/algorithm").str();
    let lacking = ["keystores", "additionalOutputFormats", "uris", "subject", "literalSubject"];
    let key = algorithm.is_some_and(|algorithm| algorithm != "ECDSA").then_some("privateKey.algorithm");
    lacking.into_iter().find(|key| spec.get(key).exists()).or(key)
}

fn signer_of<'a>(objects: &'a Objects, issuer: &Object) -> Result<Signer<'a>, String> {
    if issuer.at("/spec/selfSigned").exists() {
        return Ok(Signer::Itself);
    }
    let Some(name) = issuer.at("/spec/ca/secretName").str() else { return Ok(Signer::Outside) };
    let secret = match issuer.namespace() {
        "" => (objects.find("Secret", CLUSTER_RESOURCES, name))
            .or_else(|| objects.of_kind("Secret").find(|secret| secret.name() == name)),
        namespace => objects.find("Secret", namespace, name),
    };
    let secret = secret.filter(|secret| holds_certificate(&entry(secret, "tls.crt")));
    secret.map(Signer::Secret).ok_or_else(|| format!("the Secret {name} holds no CA"))
}

fn signer_for<'a>(objects: &'a Objects, certificate: &Object) -> Result<Signer<'a>, String> {
    let reference = certificate.at("/spec/issuerRef");
    if !["", certificate.id().group.as_str()].contains(&reference.get("group").text()) {
        return Ok(Signer::Outside);
    }
    let kind = reference.get("kind").str().filter(|kind| !kind.is_empty()).unwrap_or("Issuer");
    let namespace = if kind == "Issuer" { certificate.namespace() } else { "" };
    let id = ObjectId::new(&certificate.id().group, kind, namespace, reference.get("name").text());
    signer_of(objects, objects.get(&id).ok_or_else(|| format!("the {kind} {} does not exist", id.name))?)
}

/// The write that gives a Certificate its Secret, unless that is up to date; or why there can be none.
fn renew(objects: &Objects, certificate: &Object, own_ca: &Authority) -> Result<Option<Change>, String> {
    let spec = certificate.at("/spec");
    let id = ObjectId::core("Secret", certificate.namespace(), spec.get("secretName").text());
    if let Some(first) = wiring::certificate_for(objects, &id).filter(|first| first.id() != certificate.id()) {
        return Err(format!("the Secret {} belongs to the Certificate {}", id.name, first.name()));
    }
    let (request, live) = (hex::encode(Sha256::digest(spec.value.to_string())), objects.get(&id));
    // As `cmctl renew` asks for it.
    let renewal = certificate.condition("Issuing").map(|issuing| issuing.get("lastTransitionTime").text());
    let is_current = |live: &Object| {
        live.annotation(ISSUED_FOR).text() == request
            && renewal.is_none_or(|time| live.annotation(RENEWED_AT).text() == time)
            && holds_certificate(&entry(live, "tls.crt"))
    };
    if live.is_some_and(is_current) {
        return Ok(None);
    }
    let data = sign(certificate, signer_for(objects, certificate)?, own_ca).map_err(|error| error.to_string())?;
    let copied = |key| spec.get("secretTemplate").get(key).value.as_object().cloned().unwrap_or_default();
    let mut content =
        json!({"metadata": {"labels": copied("labels"), "annotations": copied("annotations")}, "data": data});
    content["metadata"]["annotations"][ISSUED_FOR] = request.into();
    if let Some(time) = renewal {
        content["metadata"]["annotations"][RENEWED_AT] = time.into();
    }
    content["metadata"]["annotations"]["cert-manager.io/certificate-name"] = certificate.name().into();
    let (object, action) = match live {
        Some(live) => {
            content["metadata"]["resourceVersion"] = live.resource_version().into();
            (live.clone(), Action::Patch(content))
        }
        None => {
            content["type"] = "kubernetes.io/tls".into();
            (own::object("v1", "Secret", &id.namespace, &id.name, content), Action::Create)
        }
    };
    Ok(Some(Change { by: StandIn::CertManager, object, action }))
}

fn sign(certificate: &Object, signer: Signer<'_>, own_ca: &Authority) -> Result<Value, rcgen::Error> {
    let spec = certificate.at("/spec");
    let subject = Subject {
        common_name: spec.get("commonName").str().unwrap_or(certificate.name()),
        organization: None,
        names: spec.get("dnsNames").strings().chain(spec.get("ipAddresses").strings()).map(String::from).collect(),
        is_ca: spec.get("isCA").bool() == Some(true),
    };
    // A key that cannot be loaded here is no fault of the stack: such a CA is played like an outside one.
    let loaded = match signer {
        Signer::Secret(secret) => {
            Authority::from_pem(&entry(secret, "tls.crt"), &entry(secret, "tls.key")).ok().map(|ca| (ca, ca_of(secret)))
        }
        Signer::Itself | Signer::Outside => None,
    };
    let authority = match signer {
        Signer::Itself => None,
        _ => Some(loaded.as_ref().map_or(own_ca, |(authority, _)| authority)),
    };
    let mut issued = subject.issue(authority)?;
    let signed_by = authority.map_or(&issued.certificate, |authority| &authority.certificate).clone();
    let root = loaded.and_then(|(_, root)| root).unwrap_or_else(|| signed_by.clone());
    if root != signed_by {
        issued.certificate.push_str(&signed_by);
    }
    let encoded = |pem: &str| BASE64_STANDARD.encode(pem);
    Ok(json!({"tls.crt": encoded(&issued.certificate), "tls.key": encoded(&issued.key), "ca.crt": encoded(&root)}))
}

/// Sets the `Ready` condition, which installers wait for.
fn report(object: &Object, fault: Option<String>) -> Option<Change> {
    let (status, reason) = if fault.is_some() { ("False", "Pending") } else { ("True", "Ready") };
    let message = fault.unwrap_or_else(|| "Played by a stand-in".to_owned());
    let generation = object.at("/metadata/generation").value;
    let is_current = object.condition("Ready").is_some_and(|ready| {
        // Old CRDs prune the generation.
        let observed = ready.get("observedGeneration");
        ready.get("message").text() == message && (!observed.exists() || observed.value == generation)
    });
    let condition = json!({
        "type": "Ready", "status": status, "reason": reason, "message": message, "observedGeneration": generation,
    });
    let action = Action::Status(json!({"conditions": [condition]}));
    (!is_current || object.has_condition("Issuing")).then(|| Change {
        by: StandIn::CertManager,
        object: object.clone(),
        action,
    })
}
