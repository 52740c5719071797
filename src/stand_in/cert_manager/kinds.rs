//! Serving cert-manager's kinds on a cluster that lacks them.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::json;

use crate::{
    client::{Api, Kind, WriteOptions, own},
    model::{CERT_MANAGER, Object, ObjectId, Objects, webhook::CaSource},
    provider::ClusterError,
};

/// Every version that a release has had. Any other is the stack's mistake.
const VERSIONS: [&str; 5] = ["v1", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha1"];

/// The kinds that the stand-in acts on.
pub const KINDS: [Kind; 6] = [
    Kind::new(CERT_MANAGER[0], "Certificate", "certificates"),
    Kind::new(CERT_MANAGER[0], "Issuer", "issuers"),
    Kind::new(CERT_MANAGER[0], "ClusterIssuer", "clusterissuers"),
    Kind::new(CERT_MANAGER[1], "Certificate", "certificates"),
    Kind::new(CERT_MANAGER[1], "Issuer", "issuers"),
    Kind::new(CERT_MANAGER[1], "ClusterIssuer", "clusterissuers"),
];

pub fn is_used_by(objects: &Objects) -> bool {
    objects.iter().any(|object| object.id().is_cert_manager() || CaSource::of(object).is_some())
}

/// Whether the objects hold cert-manager's own CRDs.
pub fn is_installed(objects: &Objects) -> bool {
    KINDS.iter().filter_map(|kind| objects.get(&kind.definition())).any(|definition| !definition.is_of_harness())
}

/// Serves cert-manager's kinds in the versions that `objects` use, unless they or the cluster define them.
/// Returns those of the objects that rest on it.
pub async fn define(api: &Api, objects: &Objects) -> Result<Vec<ObjectId>, ClusterError> {
    let mut played = Vec::new();
    for group in CERT_MANAGER {
        let used = objects.iter().filter_map(|object| object.api_version().strip_prefix(group)?.strip_prefix('/'));
        let versions: BTreeSet<_> = used.filter(|version| VERSIONS.contains(version)).collect();
        // Roles name it, and a rule for a resource that a served group lacks would look like a mistake.
        let requests = Kind::new(group, "CertificateRequest", "certificaterequests");
        let kinds = KINDS.into_iter().filter(|kind| kind.group == group).chain([requests]);
        if !versions.is_empty() && !kinds.clone().any(|kind| objects.contains(&kind.definition())) {
            for kind in try_join_all(kinds.map(|kind| define_kind(api, kind, &versions))).await?.into_iter().flatten() {
                let ids = objects.iter().map(Object::id).filter(|id| id.group == group && id.kind == kind.kind);
                played.extend(ids.cloned());
            }
        }
    }
    Ok(played)
}

/// Returns the kind, unless the cluster has its real CRD.
async fn define_kind(api: &Api, kind: Kind, used: &BTreeSet<&str>) -> Result<Option<Kind>, ClusterError> {
    let definitions = Kind::CRD.resource("v1");
    let live = api.get(&definitions, "", &kind.definition().name).await?;
    if live.as_ref().is_some_and(|live| !live.is_of_harness()) {
        return Ok(None);
    }
    let listed = live.iter().flat_map(|live| live.at("/spec/versions").items());
    let served: Vec<_> = listed.map(|version| version.get("name").text()).collect();
    let added = used.iter().copied().filter(|version| !served.contains(version));
    let versions: Vec<_> = served.iter().copied().chain(added).collect();
    let wanted = own::definition(kind, kind.kind != "ClusterIssuer", &versions);
    let options = WriteOptions::default();
    match &live {
        None => drop(api.create(&wanted, options).await?),
        Some(live) if versions != served => {
            drop(api.patch(live, &json!({"spec": wanted.json()["spec"]}), options).await?)
        }
        Some(_) => {}
    }
    api.until_served(used.iter().map(|version| (format!("{}/{version}", kind.group), kind.kind.into())).collect())
        .await?;
    Ok(Some(kind))
}
