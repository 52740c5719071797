//! What can be said of an object that is referred to and is not there.

use super::Facts;
use crate::{
    evidence::Installer,
    model::{Depth, Object, ObjectId},
};

/// Why a check that looks for an object cannot decide when [`Facts::sees_every_stage`] is false.
pub const UNSEEN_STAGE: &str = "an installer command may make what the files lack: use `shakedown run`";

impl<'a> Facts<'a> {
    /// Whether what is not among the known objects is not installed either. A command's objects are
    /// only known once it has run.
    pub fn sees_every_stage(&self) -> bool {
        let mut stages = self.given.iter().chain(&self.stages);
        self.setting.depth > Depth::Manifests || stages.all(|stage| stage.installer != Installer::Command)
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
        let candidates = || self.stack.of_kind(&missing.kind).filter(|object| object.id() != missing);
        let namesake = candidates().filter(|object| object.name() == missing.name).min_by_key(|object| object.id());
        namesake.or_else(|| {
            let neighbours = candidates().filter(|object| object.namespace() == missing.namespace);
            neighbours.filter(|object| resembles(object.name())).min_by_key(|object| object.id())
        })
    }
}
