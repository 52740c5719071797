//! Whether an object of any kind is ready.

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionStatus,
    kube_aggregator::pkg::apis::apiregistration::v1::APIServiceStatus,
};

use super::{
    pod,
    state::{Index, NotReady, status_of},
    workload,
};
use crate::{
    evidence::install::NotReadyReason,
    model::{
        Object, Objects, rbac,
        webhook::{CaSource, Webhook},
    },
};

pub struct View<'a> {
    index: Index<'a>,
    runs_pods: bool,
}

/// Why the server will not serve a CRD.
pub fn crd_fault(crd: &Object) -> Option<String> {
    let has_ca = || Webhook::of(crd).iter().any(Webhook::has_ca);
    let mut conditions = status_of::<CustomResourceDefinitionStatus>(crd).conditions?.into_iter();
    let fault = conditions.find(|condition| {
        let lacks_ca = condition.reason.as_deref() == Some("InvalidCABundle") && !has_ca();
        condition.status == "False" && (condition.type_ == "NamesAccepted" || lacks_ca)
    });
    fault.map(|condition| condition.message.unwrap_or_default())
}

impl<'a> View<'a> {
    pub fn new(live: &'a Objects, runs_pods: bool) -> Self {
        Self { index: Index::new(live), runs_pods }
    }

    /// `None` once the object is ready.
    pub fn not_ready(&self, object: &Object) -> Option<NotReady> {
        let unless = |cause: Option<String>, state: &str| match cause {
            Some(cause) => NotReady::Troubled { kind: NotReadyReason::NotReady, cause, attempts: None },
            None => NotReady::Progressing(state.into()),
        };
        match object.id().kind.as_str() {
            _ if !object.id().is_built_in() => self.custom(object),
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => {
                workload::not_ready(&self.index, object, self.runs_pods)
            }
            "Pod" if self.runs_pods && !pod::is_up(object) => {
                pod::trouble(&self.index, object).or(Some(unless(None, "not ready")))
            }
            "CustomResourceDefinition" if !object.has_condition("Established") => {
                Some(unless(crd_fault(object), "not established"))
            }
            "APIService" if !object.has_condition("Available") => {
                let mut conditions = status_of::<APIServiceStatus>(object).conditions.into_iter().flatten();
                Some(unless(conditions.find(|c| c.type_ == "Available").and_then(|c| c.message), "not available"))
            }
            "ClusterRole" if object.at("/aggregationRule").exists() => self.aggregation(object),
            _ => self.injection(object),
        }
    }

    /// Whether an object that is not ready is at fault is told by its pods, as it may need what no test cluster has.
    fn custom(&self, object: &Object) -> Option<NotReady> {
        if !self.runs_pods || object.id().is_cert_manager() {
            return None;
        }
        if object.at("/status").exists() {
            return object.condition("Ready").filter(|_| !object.has_condition("Ready")).map(|_| NotReady::BestEffort);
        }
        let mut versions = self.index.live.definition_of(object.id())?.at("/spec/versions").items();
        versions.any(|version| version.at("/subresources/status").exists()).then_some(NotReady::NoStatus)
    }

    fn aggregation(&self, role: &Object) -> Option<NotReady> {
        let rules = |role: &'a Object| role.json()["rules"].as_array().into_iter().flatten();
        let wanted: Vec<_> = rbac::aggregated_into(self.index.live, role).into_iter().flat_map(rules).collect();
        let held: Vec<_> = role.json()["rules"].as_array().into_iter().flatten().collect();
        let is_done = wanted.iter().all(|rule| held.contains(rule)) && held.iter().all(|rule| wanted.contains(rule));
        (!is_done).then_some(NotReady::BestEffort)
    }

    /// A real injector takes its time; the stand-in has been waited for already.
    fn injection(&self, object: &Object) -> Option<NotReady> {
        CaSource::of(object).filter(|_| self.runs_pods)?.resolve(self.index.live)?;
        Webhook::of(object).iter().any(|hook| !hook.has_ca()).then_some(NotReady::BestEffort)
    }
}
