//! Reading certificates and keys out of Secrets and `caBundle` fields.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    host::tls::pki::Identity,
    model::{Field, Object},
};

/// The text in a base64 field; empty if there is none.
pub fn decoded(field: &Field<'_>) -> String {
    BASE64_STANDARD.decode(field.text()).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
}

/// One entry of a Secret; empty if there is none.
pub fn entry(secret: &Object, key: &str) -> String {
    decoded(&secret.at("/data").get(key))
}

pub fn holds_certificate(pem: &str) -> bool {
    pem.contains("-----BEGIN CERTIFICATE-----")
}

/// Each certificate of a Secret whose key is there too, whatever the entries are called. `tls.crt` comes first.
pub fn identities(secret: &Object) -> Vec<Identity> {
    let mut entries: Vec<_> = secret.at("/data").entries().map(|(name, field)| (name, decoded(&field))).collect();
    entries.sort_by_key(|(name, _)| *name != "tls.crt");
    let texts = || entries.iter().map(|(_, text)| text);
    let pairs = texts().filter(|text| holds_certificate(text)).flat_map(|certificate| {
        let keys = texts().filter(|text| text.contains("PRIVATE KEY-----"));
        keys.map(|key| Identity { certificate: certificate.clone(), key: key.clone() })
    });
    pairs.filter(|identity| identity.certified().is_some()).collect()
}
