//! What a run observed, and for each thing that it could not, the reason.

use std::collections::BTreeSet;

use super::Evidence;
use crate::model::{Depth, Object, Objects};

/// Something that a check's silence rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observation {
    /// The API server's reply to each object of the stack.
    Replies,
    /// The schema that each of them was held to.
    Schemas,
    /// That the stack, or a part of it, got onto the cluster.
    Installation,
    /// The state of its objects and of their pods.
    Objects,
    /// Every write during the second install.
    Writes,
    /// The requests that were forbidden to its ServiceAccounts.
    AuditLog,
    /// The removal of all of it.
    Removal,
    /// Its controllers removing their finalizers.
    Finalizers,
}

impl Evidence {
    /// Why an observation is unavailable, or `None` if it was made. `stack` is [`Evidence::stack`].
    pub fn unavailable(&self, observation: Observation, stack: &Objects) -> Option<String> {
        match observation {
            Observation::Replies => {
                let failure = self.install.as_ref()?.failures.iter().find(|failure| !failure.healed)?;
                Some(format!("installing {} failed", self.stages.get(failure.stage)?.name))
            }
            Observation::Schemas => {
                let is_played =
                    |object: &&Object| self.live.definition_of(object.id()).is_some_and(Object::is_of_harness);
                let custom = stack.iter().filter(|object| !object.id().is_built_in());
                let kinds: BTreeSet<_> = custom.filter(is_played).map(|object| object.id().kind.as_str()).collect();
                let kinds = Some(Vec::from_iter(kinds).join(", ")).filter(|kinds| !kinds.is_empty())?;
                Some(format!("a stand-in with no schema serves {kinds}: name the real CRDs with --given"))
            }
            Observation::Installation => {
                let refused: BTreeSet<_> = self.refusals().map(|refusal| &refusal.object).collect();
                let is_all_refused = !stack.is_empty() && stack.iter().all(|object| refused.contains(object.id()));
                is_all_refused.then(|| "nothing was installed".into()).or(self.unavailable(Observation::Replies, stack))
            }
            Observation::Objects => self.sight.hides(stack),
            Observation::Writes => self.reinstall.as_ref()?.gap.clone(),
            Observation::AuditLog => (self.setting.depth == Depth::Pods && self.probe.refusals.is_none())
                .then(|| "this provider has no audit log that the harness can read".into()),
            Observation::Removal => {
                let spared = self.uninstall.as_ref()?.spared.first()?;
                Some(format!("what is not this run's alone is not removed, such as {spared}"))
            }
            Observation::Finalizers => {
                let released = self.uninstall.as_ref()?.released.first()?;
                Some(format!("the controller behind the finalizer of {released} does not run at this depth"))
            }
        }
    }
}
