//! The API versions that Kubernetes has stopped serving, up to 1.37. Alpha versions are listed only where stacks shipped them.

use crate::model::{KubeVersion, Object};

pub struct Removal {
    api_version: &'static str,
    /// Empty for every kind of the version.
    kinds: &'static [&'static str],
    /// The first minor without it.
    pub minor: u16,
    /// `None` if the kind itself is gone.
    replacement: Option<&'static str>,
}

const fn gone(api_version: &'static str, kinds: &'static [&'static str], minor: u16, by: &'static str) -> Removal {
    Removal { api_version, kinds, minor, replacement: if by.is_empty() { None } else { Some(by) } }
}

/// The first row that fits counts.
const REMOVALS: &[Removal] = &[
    gone("admissionregistration.k8s.io/v1beta1", WEBHOOKS, 22, "admissionregistration.k8s.io/v1"),
    gone("admissionregistration.k8s.io/v1beta1", POLICIES, 34, "admissionregistration.k8s.io/v1"),
    gone("apiextensions.k8s.io/v1beta1", &[], 22, "apiextensions.k8s.io/v1"),
    gone("apiregistration.k8s.io/v1beta1", &[], 22, "apiregistration.k8s.io/v1"),
    gone("apps/v1beta1", &[], 16, "apps/v1"),
    gone("apps/v1beta2", &[], 16, "apps/v1"),
    gone("autoscaling/v2beta1", &[], 25, "autoscaling/v2"),
    gone("autoscaling/v2beta2", &[], 26, "autoscaling/v2"),
    gone("batch/v1beta1", &[], 25, "batch/v1"),
    gone("batch/v2alpha1", &[], 21, "batch/v1"),
    gone("certificates.k8s.io/v1beta1", &["CertificateSigningRequest"], 22, "certificates.k8s.io/v1"),
    gone("coordination.k8s.io/v1beta1", &["Lease"], 22, "coordination.k8s.io/v1"),
    gone("discovery.k8s.io/v1beta1", &[], 25, "discovery.k8s.io/v1"),
    gone("events.k8s.io/v1beta1", &[], 25, "events.k8s.io/v1"),
    gone("extensions/v1beta1", &["Ingress"], 22, "networking.k8s.io/v1"),
    gone("extensions/v1beta1", &["NetworkPolicy"], 16, "networking.k8s.io/v1"),
    gone("extensions/v1beta1", &["PodSecurityPolicy"], 16, "policy/v1beta1"),
    gone("extensions/v1beta1", &[], 16, "apps/v1"),
    gone("flowcontrol.apiserver.k8s.io/v1beta1", &[], 26, "flowcontrol.apiserver.k8s.io/v1beta3"),
    gone("flowcontrol.apiserver.k8s.io/v1beta2", &[], 29, "flowcontrol.apiserver.k8s.io/v1"),
    gone("flowcontrol.apiserver.k8s.io/v1beta3", &[], 32, "flowcontrol.apiserver.k8s.io/v1"),
    gone("networking.k8s.io/v1beta1", &["Ingress", "IngressClass"], 22, "networking.k8s.io/v1"),
    gone("networking.k8s.io/v1beta1", &["IPAddress", "ServiceCIDR"], 37, "networking.k8s.io/v1"),
    gone("node.k8s.io/v1beta1", &[], 25, "node.k8s.io/v1"),
    gone("policy/v1beta1", &["PodSecurityPolicy"], 25, ""),
    gone("policy/v1beta1", &[], 25, "policy/v1"),
    gone("rbac.authorization.k8s.io/v1alpha1", &[], 22, "rbac.authorization.k8s.io/v1"),
    gone("rbac.authorization.k8s.io/v1beta1", &[], 22, "rbac.authorization.k8s.io/v1"),
    gone("scheduling.k8s.io/v1beta1", &["PriorityClass"], 22, "scheduling.k8s.io/v1"),
    gone("storage.k8s.io/v1beta1", &["VolumeAttributesClass"], 37, "storage.k8s.io/v1"),
    gone("storage.k8s.io/v1beta1", &["CSIStorageCapacity"], 27, "storage.k8s.io/v1"),
    gone(
        "storage.k8s.io/v1beta1",
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"],
        22,
        "storage.k8s.io/v1",
    ),
];

const WEBHOOKS: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const POLICIES: &[&str] = &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];

impl Removal {
    pub fn of(object: &Object, version: KubeVersion) -> Option<&'static Self> {
        Self::find(object.api_version(), &object.id().kind, version)
    }

    fn find(api_version: &str, kind: &str, version: KubeVersion) -> Option<&'static Self> {
        let fits = |row: &&Self| row.api_version == api_version && (row.kinds.is_empty() || row.kinds.contains(&kind));
        REMOVALS.iter().find(fits).filter(|row| row.minor <= version.minor)
    }

    /// The version to write instead. The first replacement may be gone by now too.
    pub fn replacement(&self, kind: &str, version: KubeVersion) -> Option<&'static str> {
        let next = self.replacement?;
        Self::find(next, kind, version).map_or(Some(next), |later| later.replacement(kind, version))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{cluster::Cluster, host::Progress, model::ProviderKind, provider::ClusterRequest};

    /// Each kind in each of its versions.
    async fn served(version: KubeVersion) -> BTreeSet<(String, String)> {
        let request = ClusterRequest { kubernetes: Some(version), ..ClusterRequest::new(ProviderKind::ControlPlane) };
        let cluster = Cluster::start(&request, &Progress::silent()).await.unwrap();
        cluster.ready().await.unwrap();
        let discovery = kube::Discovery::new(cluster.access().client.clone()).run().await.unwrap();
        let kinds = discovery.groups().flat_map(|group| group.versions().flat_map(|it| group.versioned_resources(it)));
        // Reviews are questions, which no stack ships.
        kinds.map(|(it, _)| (it.api_version, it.kind)).filter(|(_, kind)| !kind.ends_with("Review")).collect()
    }

    #[tokio::test]
    async fn the_table_tells_what_old_servers_serve_and_the_newest_does_not() {
        let version = KubeVersion::NEWEST;
        let (oldest, old, newest) =
            tokio::join!(served(KubeVersion::minor(17)), served(KubeVersion::minor(29)), served(version));
        for one @ (api_version, kind) in oldest.iter().chain(&old).chain(&newest) {
            let removal = Removal::find(api_version, kind, version);
            assert_eq!(removal.is_none(), newest.contains(one), "{one:?}");
            let replacement = removal.and_then(|removal| removal.replacement(kind, version));
            assert!(replacement.is_none_or(|it| newest.contains(&(it.into(), kind.clone()))), "{one:?}");
        }
    }
}
