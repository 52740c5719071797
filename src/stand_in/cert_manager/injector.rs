//! Injecting CAs as cert-manager does. A reference that leads nowhere injects nothing, and says nothing.

use x509_parser::pem::parse_x509_pem;

use super::super::{
    change::{Change, StandIn},
    secret::{decoded, entry, holds_certificate},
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

/// The write that gives a webhook configuration, CRD or APIService the CA that it asks for. As in cert-manager 1.19,
/// the CAs that it has stay, so that a server is trusted until it has loaded its renewed certificate.
pub fn inject(objects: &Objects, owner: &Object) -> Option<Change> {
    let hooks = Webhook::of(owner);
    let ca = ca_of(ca_secret(objects, hooks.first()?.owner)?)?;
    let bundles: Vec<_> = hooks.iter().map(|hook| merged(decoded(&hook.ca_bundle()), &ca)).collect();
    Change::inject(StandIn::CertManager, hooks.iter().zip(bundles.iter().map(String::as_str)))
}

fn merged(bundle: String, ca: &str) -> String {
    let is_sound = parse_x509_pem(bundle.as_bytes()).is_ok_and(|(_, pem)| pem.parse_x509().is_ok());
    match () {
        () if !is_sound => ca.into(),
        () if bundle.contains(ca) => bundle,
        () => format!("{}\n{ca}", bundle.trim_end()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tls::pki::Authority;

    #[test]
    fn a_new_ca_joins_the_old_one_and_replaces_a_placeholder() {
        let [old, new] = ["old", "new"].map(|name| Authority::new(name).unwrap().certificate);
        let both = merged(old.clone(), &new);
        assert_eq!(both, old + &new);
        assert_eq!(merged(both.clone(), &new), both);
        assert_eq!(merged("\n".into(), &new), new);
    }
}
