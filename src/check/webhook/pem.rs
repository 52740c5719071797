//! Certificates that are written out in manifests.

use base64::{Engine, engine::general_purpose::STANDARD};
use x509_parser::{certificate::X509Certificate, error::X509Error, extensions::GeneralName, pem::Pem};

use crate::model::{Field, Object};

/// At least one certificate, the leaf first where they form a chain.
pub struct Certificates(Vec<Pem>);

impl Certificates {
    fn parse(text: &[u8]) -> Option<Self> {
        let blocks = Pem::iter_from_buffer(text).map_while(Result::ok);
        let blocks: Vec<_> = blocks.filter(|block| block.parse_x509().is_ok()).collect();
        (!blocks.is_empty()).then_some(Self(blocks))
    }

    /// Those in a base64 field, such as a `caBundle`.
    pub fn encoded_in(field: &Field<'_>) -> Option<Self> {
        Self::parse(&STANDARD.decode(field.text().split_whitespace().collect::<String>()).ok()?)
    }

    /// The serving chain in a Secret and its field. Only a Secret with a private key has one.
    pub fn served_from(secret: &Object) -> Option<(Self, Field<'_>)> {
        let entries = || secret.at("/data").entries().chain(secret.at("/stringData").entries());
        entries().find(|(key, _)| key.to_lowercase().contains("key"))?;
        let chains = entries().filter_map(|(key, field)| {
            let chain = Self::encoded_in(&field).or_else(|| Self::parse(field.text().as_bytes()))?;
            Some(((key != "tls.crt", key.starts_with("ca"), chain.names().is_empty()), (chain, field)))
        });
        chains.min_by_key(|(rank, _)| *rank).map(|(_, found)| found)
    }

    fn iter(&self) -> impl Iterator<Item = X509Certificate<'_>> {
        self.0.iter().filter_map(|block| block.parse_x509().ok())
    }

    /// The DNS names of the leaf. Go does not look at the common name.
    pub fn names(&self) -> Vec<String> {
        let Some(leaf) = self.iter().next() else { return Vec::new() };
        let names = leaf.subject_alternative_name().ok().flatten().into_iter().flat_map(|e| &e.value.general_names);
        names
            .filter_map(|name| if let GeneralName::DNSName(name) = name { Some((*name).into()) } else { None })
            .collect()
    }

    /// When each of them ends.
    pub fn ends(&self) -> impl Iterator<Item = jiff::Timestamp> {
        self.iter().filter_map(|one| jiff::Timestamp::from_second(one.validity().not_after.timestamp()).ok())
    }

    /// Whether one of this chain is among `roots`, or is signed by one of them.
    pub fn lead_to(&self, roots: &Self) -> bool {
        let is_signed = |own: &X509Certificate<'_>, root: &X509Certificate<'_>| {
            // An algorithm that cannot be verified here is no proof of a fault.
            own.issuer() == root.subject()
                && own.verify_signature(Some(root.public_key())) != Err(X509Error::SignatureVerificationError)
        };
        self.iter().any(|own| roots.iter().any(|root| own.as_raw() == root.as_raw() || is_signed(&own, &root)))
    }
}

#[cfg(test)]
pub mod minted {
    //! Real certificates for tests.

    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

    use super::*;
    use crate::check::stack_fixture::{INJECTION, StackFixture};

    pub struct Authority(CertifiedIssuer<'static, KeyPair>);

    impl Authority {
        pub fn generate() -> Self {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
        }

        /// The fixture with this CA written into its webhook, and no injection.
        pub fn trusted(&self) -> StackFixture {
            let bundle = format!("clientConfig: {{caBundle: {}, ", STANDARD.encode(self.0.pem()));
            StackFixture::sound().with(INJECTION, "").with("clientConfig: {", &bundle)
        }

        /// A fixture that mounts a written-out certificate of this CA.
        pub fn serving(&self, fixture: StackFixture, name: &str, last_year: i32) -> StackFixture {
            let mut params = CertificateParams::new([name.to_owned()]).unwrap();
            params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
            let leaf = STANDARD.encode(params.signed_by(&KeyPair::generate().unwrap(), &self.0).unwrap().pem());
            let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: fixed, namespace: shop}";
            fixture
                .with("{secretName: tls}", "{secretName: fixed}")
                .plus(&format!("{secret}\ndata: {{tls.crt: {leaf}, tls.key: eA==}}"))
        }
    }
}
