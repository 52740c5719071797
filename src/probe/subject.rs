//! What is probed, and where.

use crate::{
    client::Api,
    cluster::Cluster,
    evidence::{Resource, probe::WebhookCall},
    model::Objects,
};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub cluster: &'a Cluster,
    pub api: &'a Api,
    pub stack: &'a Objects,
    /// All that is on the cluster, pods and events included.
    pub live: &'a Objects,
    pub served: &'a [Resource],
    /// A webhook whose call failed among these has had its time to recover.
    pub earlier: &'a [WebhookCall],
}

impl Subject<'_> {
    pub fn runs_pods(&self) -> bool {
        self.cluster.runs_pods()
    }
}
