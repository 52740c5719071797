//! Certificates for one run. All keys are ECDSA, which are made in microseconds where RSA takes a second.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, Error, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use crate::host::install_crypto;

/// A certificate and its private key, both in PEM.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// As TLS needs it, if the key is the certificate's and of a kind that can be loaded.
    pub fn certified(&self) -> Option<CertifiedKey> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).map_while(Result::ok).collect();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).ok()?;
        let key = install_crypto().key_provider.load_private_key(key).ok()?;
        // rustls would compare the keys too, but rejects old certificates that are for the API server to judge.
        let (_, leaf) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
        let fits = key.public_key()?.as_ref() == leaf.public_key().raw;
        fits.then(|| CertifiedKey::new(chain, key))
    }

    /// Whether the certificate names this host.
    pub fn is_for(&self, host: &str) -> bool {
        let verify = || {
            let leaf = CertificateDer::from_pem_slice(self.certificate.as_bytes()).ok()?;
            rustls::client::verify_server_name(
                &ParsedCertificate::try_from(&leaf).ok()?,
                &ServerName::try_from(host).ok()?,
            )
            .ok()
        };
        verify().is_some()
    }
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

    /// Its own certificate and key.
    pub fn identity(&self) -> Identity {
        Identity { certificate: self.certificate.clone(), key: self.issuer.key().serialize_pem() }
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
        let key = new_key()?;
        let certificate = match authority {
            Some(authority) => params.signed_by(&key, &authority.issuer)?,
            None => params.self_signed(&key)?,
        };
        Ok(Identity { certificate: certificate.pem(), key: key.serialize_pem() })
    }
}

/// The API server checks a client's certificate at every request, and Go is many times faster on P-256 than on P-384.
pub fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
