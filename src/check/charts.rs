//! What several checks ask of a stack's charts.

use super::Facts;
use crate::model::{
    Object, ObjectId, Symptom,
    rbac::{self, Permissions, Request},
};

/// A hook runs at every install, and a Job with a time to live is gone by the next.
pub fn is_transient(object: &Object) -> bool {
    object.annotation("helm.sh/hook").exists() || object.at("/spec/ttlSecondsAfterFinished").exists()
}

impl Facts<'_> {
    /// Why an outcome is open: a hook for one of these events did not run, and may change `object`, if one is named.
    pub fn skipped_hook(&self, events: &[&str], object: Option<&ObjectId>) -> Option<String> {
        let mut hooks =
            self.skipped_hooks().filter(|hook| hook.object.hook_events().any(|event| events.contains(&event)));
        let hook = hooks.find(|hook| {
            object.is_none_or(|id| {
                let (permissions, resource) =
                    (Permissions::of(self.world, &hook.account()), rbac::resource_of(self.world, id));
                let may = |verb| permissions.allows(Request::new(verb, &id.group, &resource).on(id));
                ["delete", "deletecollection", "patch", "update"].into_iter().any(may)
            })
        })?;
        Some(format!("it rests on the hook {}, which needs running pods", hook.object.id()))
    }

    /// What follows for the objects of a kind when its CRD is gone.
    pub fn lost_with(&self, crd: &Object) -> Vec<Symptom> {
        let is_its =
            |id: &&ObjectId| id.group == crd.at("/spec/group").text() && id.kind == crd.at("/spec/names/kind").text();
        let ids = self.stack.iter().map(Object::id).filter(is_its);
        ids.flat_map(|id| [Symptom::Refused, Symptom::Changed, Symptom::NotUpgraded].map(|symptom| symptom(id.clone())))
            .collect()
    }
}
