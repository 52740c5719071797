//! Certificates for one run. All keys are ECDSA, which are made in microseconds where RSA takes a second.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, Error, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

/// A certificate and its private key, both in PEM.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// A certificate authority.
pub struct Authority {
    /// In PEM.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn new(name: &str) -> Result<Self, Error> {
        let Identity { certificate, key } =
            Subject { common_name: name, is_ca: true, ..Subject::default() }.issue(None)?;
        Self::from_pem(&certificate, &key)
    }

    /// Fails for a key that is not in PKCS #8.
    pub fn from_pem(certificate: &str, key: &str) -> Result<Self, Error> {
        let issuer = Issuer::from_ca_cert_pem(certificate, KeyPair::from_pem(key)?)?;
        Ok(Self { certificate: certificate.to_owned(), issuer })
    }

    /// Its private key, in PEM.
    pub fn key(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// For a server with these DNS names and IP addresses.
    pub fn server(&self, names: &[impl AsRef<str>]) -> Result<Identity, Error> {
        let names = names.iter().map(|name| name.as_ref().to_owned()).collect();
        Subject { common_name: "server", names, ..Subject::default() }.issue(Some(self))
    }

    /// For a Kubernetes user, who may be in one group.
    pub fn client(&self, user: &str, group: Option<&str>) -> Result<Identity, Error> {
        Subject { common_name: user, organization: group, ..Subject::default() }.issue(Some(self))
    }
}

/// What a certificate is to say.
#[derive(Default)]
pub struct Subject<'a> {
    pub common_name: &'a str,
    pub organization: Option<&'a str>,
    /// DNS names and IP addresses.
    pub names: Vec<String>,
    pub is_ca: bool,
}

impl Subject<'_> {
    /// Makes a key and certifies it: by the authority, or else by itself.
    pub fn issue(self, authority: Option<&Authority>) -> Result<Identity, Error> {
        let mut params = CertificateParams::new(self.names)?;
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, self.common_name);
        if let Some(organization) = self.organization {
            params.distinguished_name.push(DnType::OrganizationName, organization);
        }
        // A container's clock may be behind the host's.
        params.not_before = OffsetDateTime::now_utc() - Duration::from_hours(1);
        params.not_after = params.not_before + Duration::from_hours(24 * 365);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.use_authority_key_identifier_extension = authority.is_some();
        if self.is_ca {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        } else {
            params.is_ca = IsCa::ExplicitNoCa;
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        }
        let key = KeyPair::generate()?;
        let certificate = match authority {
            Some(authority) => params.signed_by(&key, &authority.issuer)?,
            None => params.self_signed(&key)?,
        };
        Ok(Identity { certificate: certificate.pem(), key: key.serialize_pem() })
    }
}
