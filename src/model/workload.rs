//! Objects that describe pods.

use super::{Field, Object, ObjectId};

/// A Deployment, Job, Pod or the like, seen through its pod template.
#[derive(Clone, Debug)]
pub struct Workload<'a> {
    pub object: &'a Object,
    /// What has the pod's `metadata` and `spec`.
    pub template: Field<'a>,
}

impl<'a> Workload<'a> {
    pub const KINDS: [&'static str; 8] =
        ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Pod"];

    pub fn of(object: &'a Object) -> Option<Self> {
        let pointer = match *Self::KINDS.iter().find(|kind| object.is(kind))? {
            "Pod" => "",
            "CronJob" => "/spec/jobTemplate/spec/template",
            _ => "/spec/template",
        };
        Some(Self { object, template: object.at(pointer) })
    }

    /// Whether a controller made this from another workload, as it makes a ReplicaSet from a Deployment.
    pub fn is_derived(&self) -> bool {
        self.object.at("/metadata/ownerReferences").items().any(|owner| {
            let group = ObjectId::group_of(owner.get("apiVersion").text());
            !group.contains('.') && Self::KINDS.contains(&owner.get("kind").text())
        })
    }

    pub fn spec(&self) -> Field<'a> {
        self.template.get("spec")
    }

    pub fn pod_labels(&self) -> Field<'a> {
        self.template.at("/metadata/labels")
    }

    /// The containers that keep running: the ordinary ones and the sidecars among the init containers.
    pub fn containers(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let sidecars = self.spec().get("initContainers").items().filter(|c| c.get("restartPolicy").text() == "Always");
        self.spec().get("containers").items().chain(sidecars)
    }

    /// Init containers, then the ordinary ones.
    pub fn all_containers(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.spec().get("initContainers").items().chain(self.spec().get("containers").items())
    }

    /// Every entry of the running containers' `ports`.
    pub fn ports(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.containers().flat_map(|container| container.get("ports").items())
    }

    /// A setting of a container's security context, or else of the pod's.
    pub fn security(&self, container: &Field<'a>, key: &str) -> Field<'a> {
        container.get("securityContext").get(key).or(self.spec().get("securityContext").get(key))
    }

    /// The ServiceAccount that the pods run as.
    pub fn account(&self) -> ObjectId {
        let name = self.spec().get("serviceAccountName").or(self.spec().get("serviceAccount"));
        let name = name.str().filter(|name| !name.is_empty()).unwrap_or("default");
        ObjectId::core("ServiceAccount", self.object.namespace(), name)
    }

    pub fn is_on_host_network(&self) -> bool {
        self.spec().get("hostNetwork").bool() == Some(true)
    }

    /// Whether a rollout starts each new pod before it stops an old one.
    pub fn surges_first(&self) -> bool {
        let object = self.object;
        if object.is("DaemonSet") {
            let strategy = object.at("/spec/updateStrategy");
            let surge = share(&strategy.at("/rollingUpdate/maxSurge"), 100);
            return strategy.get("type").text() != "OnDelete" && surge.is_some_and(|surge| surge > 0);
        }
        let strategy = object.at("/spec/strategy");
        let replicas = object.at("/spec/replicas").int().unwrap_or(1);
        let by_default = if object.api_version().starts_with("extensions/") { 1 } else { replicas / 4 };
        object.is("Deployment")
        && strategy.get("type").text() != "Recreate"
        && share(&strategy.at("/rollingUpdate/maxUnavailable"), replicas).unwrap_or(by_default) == 0
        // With neither allowed, Kubernetes lets one pod be unavailable.
        && share(&strategy.at("/rollingUpdate/maxSurge"), 100) != Some(0)
    }

    /// The fields that name a Secret which the pods have as a volume.
    pub fn mounted_secrets(&self) -> Vec<Field<'a>> {
        let names = self.spec().get("volumes").items().flat_map(|volume| {
            let projected = volume.at("/projected/sources").items().map(|source| source.at("/secret/name"));
            projected.chain([volume.at("/secret/secretName")])
        });
        names.filter(Field::exists).collect()
    }
}

/// A number of pods, or a percentage of `total` rounded down.
fn share(field: &Field<'_>, total: i64) -> Option<i64> {
    field.int().or_else(|| Some(field.text().strip_suffix('%')?.parse::<i64>().ok()?.saturating_mul(total) / 100))
}
