//! Injecting CAs as cert-manager does. A reference that leads nowhere injects nothing, and says nothing.

use super::super::{
    change::{Change, StandIn},
    secret::{entry, holds_certificate},
};
use crate::model::{
    Object, Objects,
    webhook::{CaSource, Webhook},
};

/// The Secret from which an object's annotation takes its CA.
pub fn ca_secret<'a>(objects: &'a Objects, owner: &Object) -> Option<&'a Object> {
    let source = CaSource::of(owner)?;
    let named = source.resolve(objects)?;
    match source {
        CaSource::Certificate(_) => objects.find("Secret", named.namespace(), named.at("/spec/secretName").text()),
        CaSource::Secret(_) => {
            let allows = |group| named.annotation(&format!("{group}/allow-direct-injection")).text() == "true";
            (allows("cert-manager.io") || allows("certmanager.k8s.io")).then_some(named)
        }
        CaSource::ApiServer(_) => None,
    }
}

pub fn ca_of(secret: &Object) -> Option<String> {
    Some(entry(secret, "ca.crt")).filter(|pem| holds_certificate(pem))
}

/// The write that gives a webhook configuration, CRD or APIService the CA that it asks for.
pub fn inject(objects: &Objects, owner: &Object) -> Option<Change> {
    let hooks = Webhook::of(owner);
    let ca = ca_of(ca_secret(objects, hooks.first()?.owner)?)?;
    Change::inject(StandIn::CertManager, hooks.iter().map(|hook| (hook, ca.as_str())))
}
