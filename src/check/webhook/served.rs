//! The certificate that a hook's server will present, as far as the manifests tell.

use super::{
    WebhookBackend,
    backend::{self, leave_to_pods},
    pem::Certificates,
};
use crate::{
    check::{Facts, Outcome},
    model::{Field, Object, ObjectId, Objects, webhook::CaSource, wiring},
};

pub enum Served<'a> {
    /// cert-manager makes it from this Certificate.
    Issued(&'a Object),
    /// It is written out in this field of a Secret.
    Written(Certificates, Field<'a>),
}

impl<'a> Served<'a> {
    /// Each callee whose certificate is verified and can be told, with that certificate.
    pub fn all(facts: &Facts<'a>, out: &mut Outcome) -> Vec<(WebhookBackend<'a>, Self)> {
        let mut all = Vec::new();
        for mut callee in WebhookBackend::unproven(facts, out) {
            callee.hooks.retain(|hook| !hook.skips_verification());
            if callee.hooks.is_empty() || callee.route.is_err() {
                continue;
            }
            match Self::of(facts, &callee) {
                Some(served) => all.push((callee, served)),
                None => leave_to_pods(facts, out, format!("the server behind {} gets its certificate", callee.service)),
            }
        }
        all
    }

    fn of(facts: &Facts<'a>, callee: &WebhookBackend<'a>) -> Option<Self> {
        let mounted = callee.backend()?.mounted_secrets();
        let mut known: Vec<_> = mounted.iter().filter_map(|secret| Self::held_by(facts.world, secret)).collect();
        let host = callee.first().host()?;
        let injected: Vec<_> =
            callee.hooks.iter().filter_map(|hook| CaSource::of(hook.owner)?.resolve(facts.world)).collect();
        let is_injected = |served: &Self| injected.iter().any(|source| source.id() == served.field().object.id());
        known.sort_by_key(|served| (!served.covers(&host), !is_injected(served)));
        // Beside a Secret that is filled later, a certificate for other names may well have another use.
        let is_blank = |id: &ObjectId| {
            Self::held_by(facts.world, id).is_none()
                && facts.world.get(id).is_none_or(|s| s.at("/data").or(s.at("/stringData")).entries().next().is_none())
        };
        let has_rival = mounted.iter().any(is_blank) || backend::is_completed_at_run_time(facts, callee.first());
        known.into_iter().next().filter(|best| best.covers(&host) || is_injected(best) || !has_rival)
    }

    fn held_by(world: &'a Objects, secret: &ObjectId) -> Option<Self> {
        wiring::certificate_for(world, secret).map(Self::Issued).or_else(|| {
            let (chain, field) = Certificates::served_from(world.get(secret)?)?;
            Some(Self::Written(chain, field))
        })
    }

    /// Where its names are written.
    pub fn field(&self) -> Field<'a> {
        match self {
            Self::Issued(certificate) => certificate.at("/spec/dnsNames").or(certificate.at("/spec/commonName")),
            Self::Written(_, field) => field.clone(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Issued(certificate) => certificate.at("/spec/dnsNames").strings().map(str::to_owned).collect(),
            Self::Written(chain, _) => chain.names(),
        }
    }

    pub fn covers(&self, host: &str) -> bool {
        let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}")).unwrap_or_default();
        self.names().iter().any(|name| name.eq_ignore_ascii_case(host) || name.eq_ignore_ascii_case(&wildcard))
    }
}

/// The Issuer or ClusterIssuer that a Certificate names, unless it is of another project's kind.
pub fn issuer_of(certificate: &Object) -> Option<ObjectId> {
    let reference = certificate.at("/spec/issuerRef");
    let group = &certificate.id().group;
    let name = reference.get("name").str()?;
    match (reference.get("kind").text(), reference.get("group").text()) {
        (_, other) if !other.is_empty() && other != group => None,
        ("" | "Issuer", _) => Some(ObjectId::new(group, "Issuer", certificate.namespace(), name)),
        ("ClusterIssuer", _) => Some(ObjectId::new(group, "ClusterIssuer", "", name)),
        _ => None,
    }
}
