//! Serving cert-manager's kinds on a cluster that lacks them.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::json;

use crate::{
    cluster::{
        Api, ClusterError, WriteOptions,
        access::until,
        mirror::{DEFINITIONS, Kind},
        own,
    },
    model::{Objects, hook::CaSource},
};

/// The present group, and the one before release 0.11.
const GROUPS: [&str; 2] = ["cert-manager.io", "certmanager.k8s.io"];
/// Every version that a release has had. Any other is the stack's mistake.
const VERSIONS: [&str; 5] = ["v1", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha1"];

/// The kinds that the stand-in acts on.
pub const KINDS: [Kind; 6] = [
    Kind::custom(GROUPS[0], "Certificate", "certificates"),
    Kind::custom(GROUPS[0], "Issuer", "issuers"),
    Kind::custom(GROUPS[0], "ClusterIssuer", "clusterissuers"),
    Kind::custom(GROUPS[1], "Certificate", "certificates"),
    Kind::custom(GROUPS[1], "Issuer", "issuers"),
    Kind::custom(GROUPS[1], "ClusterIssuer", "clusterissuers"),
];

pub fn is_used_by(objects: &Objects) -> bool {
    objects.iter().any(|object| object.id().is_cert_manager() || CaSource::of(object).is_some())
}

/// Whether the objects hold cert-manager's own CRDs.
pub fn is_installed(objects: &Objects) -> bool {
    KINDS.iter().filter_map(|kind| objects.get(&kind.definition())).any(|definition| !definition.is_of_harness())
}

/// Serves cert-manager's kinds in the versions that `objects` use, unless they or the cluster define them.
pub async fn define(api: &Api, objects: &Objects) -> Result<(), ClusterError> {
    for group in GROUPS {
        let used = objects.iter().filter_map(|object| object.api_version().strip_prefix(group)?.strip_prefix('/'));
        let versions: BTreeSet<_> = used.filter(|version| VERSIONS.contains(version)).collect();
        // Roles name it, and a rule for a resource that a served group lacks would look like a mistake.
        let requests = Kind::custom(group, "CertificateRequest", "certificaterequests");
        let kinds = KINDS.into_iter().filter(|kind| kind.group == group).chain([requests]);
        if !versions.is_empty() && !kinds.clone().any(|kind| objects.contains(&kind.definition())) {
            try_join_all(kinds.map(|kind| define_kind(api, kind, &versions))).await?;
        }
    }
    Ok(())
}

async fn define_kind(api: &Api, kind: Kind, used: &BTreeSet<&str>) -> Result<(), ClusterError> {
    let definitions = DEFINITIONS.resource("v1");
    let live = api.get(&definitions, "", &kind.definition().name).await?;
    if live.as_ref().is_some_and(|live| !live.is_of_harness()) {
        return Ok(());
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
    for version in used {
        let api_version = format!("{}/{version}", kind.group);
        until("cert-manager's kinds to be served", || api.resource(&api_version, kind.kind)).await?;
    }
    Ok(())
}
