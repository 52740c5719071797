//! What can be said of an object that is referred to and is not there.

use super::Facts;
use crate::{
    evidence::Installer,
    model::{Depth, ObjectId},
};

impl Facts<'_> {
    /// Why an object may be installed although it is not among the known ones. An empty name stands for any.
    pub fn blind_to(&self, id: &ObjectId) -> Option<String> {
        // A command's objects are only known once it has run.
        let has_command = self.given.iter().chain(&self.stages).any(|stage| stage.installer == Installer::Command);
        match self.setting.depth == Depth::Manifests && has_command {
            true => Some("an installer command may make what the files lack: use `shakedown run`".into()),
            false => self.sight.misses(id),
        }
    }

    /// The same for what an account may do, which any binding of the cluster may add to.
    pub fn blind_to_grants(&self) -> Option<String> {
        self.blind_to(&ObjectId::new("rbac.authorization.k8s.io", "ClusterRoleBinding", "", ""))
    }
}
