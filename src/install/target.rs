//! A cluster that is being installed on.

use std::{process::Command, time::Duration};

use super::{InstallError, inventory::Inventory};
use crate::{
    client::{Api, Cache},
    cluster::Cluster,
    host::{self, Finished, Progress, RunOptions, Scratch},
};

pub struct Target<'a> {
    pub cluster: &'a Cluster,
    pub inventory: Inventory<'a>,
    pub(super) api: Api,
    pub(super) cache: &'a Cache,
    pub(super) progress: Progress,
    pub(super) scratch: Scratch,
}

impl<'a> Target<'a> {
    /// `open_ended` says that something other than rendered manifests and charts will write to the cluster.
    pub fn new(cluster: &'a Cluster, open_ended: bool, progress: &Progress) -> Result<Self, InstallError> {
        let (api, scratch) = (cluster.access().api(), Scratch::new("install")?);
        let inventory = Inventory::new(cluster, &api, open_ended);
        Ok(Self { cluster, inventory, api, cache: cluster.cache(), progress: progress.clone(), scratch })
    }

    /// Runs kubectl, Helm or a shell against this cluster, and no other.
    pub(super) async fn run(&self, mut command: Command, timeout: Duration) -> Result<Finished, InstallError> {
        command
            .env("KUBECONFIG", &self.cluster.access().kubeconfig)
            .env("KUBECACHEDIR", self.scratch.path().join("kube"));
        for name in ["HELM_KUBECONTEXT", "HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "KUBERNETES_MASTER"] {
            command.env_remove(name);
        }
        let finished = host::run(command, RunOptions { timeout, capture: 16 << 20, ..RunOptions::default() }).await?;
        if !finished.success() {
            // A server that is gone is no fault of the stack.
            self.api.fetch("/version").await?;
        }
        Ok(finished)
    }
}
