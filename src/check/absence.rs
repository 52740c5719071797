//! What can be said of an object that is referred to and is not there.

use super::Facts;
use crate::{
    evidence::Installer,
    model::{Depth, Key, Object, ObjectId},
};

impl<'a> Facts<'a> {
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

    /// The object of the stack that a dangling reference was most likely meant for: a namesake in
    /// another namespace, or else a neighbour with a prefix, a suffix or a slip in its name.
    pub fn lookalike(&self, missing: &ObjectId) -> Option<&'a Object> {
        let resembles = |name: &str| {
            let (short, long) =
                if name.len() < missing.name.len() { (name, &*missing.name) } else { (&*missing.name, name) };
            short.len() > 3
                && (long.starts_with(short)
                    || long.ends_with(short)
                    || (long.len() - short.len() <= 2 && strsim::osa_distance(short, long) <= 2))
        };
        let ObjectId { kind, namespace, name, .. } = missing;
        let candidates = |key| self.stack.with(key).filter(|object| object.id() != missing);
        let namesake = candidates(Key::Named { kind, name }).min_by_key(|object| object.id());
        namesake.or_else(|| {
            let neighbours = candidates(Key::InNamespace { kind, namespace });
            neighbours.filter(|object| resembles(object.name())).min_by_key(|object| object.id())
        })
    }
}
