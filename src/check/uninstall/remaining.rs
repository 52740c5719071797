//! Which of the objects that remain after an uninstall are left over.

use std::collections::BTreeSet;

use crate::{
    evidence::{Evidence, Installer, install::Uninstall},
    model::{Object, ObjectId, rbac, wiring},
};

pub fn leftovers<'u>(evidence: &Evidence, uninstall: &'u Uninstall) -> Vec<&'u Object> {
    let Uninstall { remaining, refusals, spared, .. } = uninstall;
    let terminating = remaining.iter().filter(|object| object.is_deleted()).map(Object::id);
    let told_elsewhere: BTreeSet<_> = terminating.chain(refusals.iter().map(|r| &r.object)).chain(spared).collect();
    let is_leftover = |object: &&Object| {
        let id = object.id();
        let original = ObjectId { namespace: "default".into(), ..id.clone() };
        let original = evidence.live.get(&original).filter(|_| !remaining.contains(&original));
        // The aggregation controller can write back the rules of a role that it had read before the deletion.
        let is_applied = || evidence.stages.iter().any(|s| s.installer != Installer::Command && s.objects.contains(id));
        let is_written_back =
            evidence.live.get(id).is_some_and(|old| rbac::is_aggregated(old) && old.uid() != object.uid());
        let is_excused = told_elsewhere.contains(id)
            || id.namespace_id().is_some_and(|namespace| told_elsewhere.contains(&namespace))
            || object.owners().next().is_some()
            || evidence.writers.is_incidental(object)
            || original.is_some_and(|original| evidence.writers.is_copy_of(object, original))
            || (object.is("Secret") && wiring::certificate_for(&evidence.live, id).is_some())
            || (is_written_back && is_applied());
        !is_excused
    };
    remaining.iter().filter(is_leftover).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::check::stack_fixture::StackFixture;

    #[rstest]
    #[case::of_a_controller("token", json!({"managedFields": [{"manager": "kube-vip"}]}), true)]
    #[case::of_kubernetes("token", json!({"managedFields": [{"manager": "kube-controller-manager"}]}), false)]
    #[case::terminating("token", json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), false)]
    #[case::in_a_namespace_that_goes("token", json!({"namespace": "going"}), false)]
    #[case::its_owner_is_to_blame("token", json!({"ownerReferences": [{"uid": "1"}]}), false)]
    #[case::issued_by_cert_manager("tls", json!({}), false)]
    fn what_remains_is_not_always_left_over(#[case] name: &str, #[case] more: Value, #[case] is: bool) {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "shop"}});
        json_patch::merge(&mut secret["metadata"], &more);
        let metadata = json!({"name": "going", "deletionTimestamp": "2026-01-01T00:00:00Z"});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let uninstall =
            Uninstall { remaining: [secret, namespace].map(Object::new).iter().collect(), ..Default::default() };
        assert_eq!(leftovers(&StackFixture::sound().installed(), &uninstall).len(), usize::from(is));
    }
}
