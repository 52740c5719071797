//! Deletes objects that controllers made for custom resources, and sees whether they come back.

use std::collections::BTreeSet;

use super::{
    Rig,
    rig::{is_users_resource, readiness},
};
use crate::{
    client::{WriteOptions, answer},
    evidence::{resilience::Drift, runtime::Cause},
    host::timeouts,
    install::InstallError,
    manifest,
    model::{Lineage, Object, Objects},
};

/// Those that hold no data, and are made again from their owner's spec alone. The cheapest come first.
const KINDS: [&str; 10] = [
    "ConfigMap",
    "Service",
    "Ingress",
    "HorizontalPodAutoscaler",
    "PodDisruptionBudget",
    "NetworkPolicy",
    "RoleBinding",
    "Role",
    "Deployment",
    "DaemonSet",
];
const WORKLOADS: usize = 2;
const MOST: usize = 8;

/// A custom resource, and the one of its children that is to be deleted.
pub struct Victim {
    owner: Object,
    child: Object,
}

impl Rig<'_> {
    pub fn victims(&self) -> Vec<Victim> {
        choose(&self.stack, &self.own())
    }

    /// What comes back is deleted once more: its controller may have been about to reconcile anyway.
    pub async fn drift(&self, victims: Vec<Victim>) -> Result<Vec<Drift>, InstallError> {
        let _shaking = self.cluster.disturb(Cause::Shake);
        let (mut drifts, back) = self.delete_children(victims).await?;
        for second in self.delete_children(back).await?.0 {
            drifts.retain(|first| first.owner != second.owner);
            drifts.push(second);
        }
        self.recovered().await;
        Ok(drifts)
    }

    /// Also returns the children that came back. The others are put back, so that what follows is not blamed for them.
    async fn delete_children(&self, victims: Vec<Victim>) -> Result<(Vec<Drift>, Vec<Victim>), InstallError> {
        let mut deleted = Vec::new();
        for victim in victims {
            // A webhook may protect it, which is another way to prevent drift.
            if answer(self.api.delete(&victim.child, WriteOptions::default()).await)?.is_ok() {
                deleted.push(victim);
            }
        }
        let patience = (timeouts().controller_retry * 2).min(self.limit);
        let successor = |victim: &Victim| {
            victim.successor_in(&self.cluster.cache().objects_of(|kind| kind.kind == victim.child.id().kind))
        };
        self.until(patience, || deleted.iter().all(|victim| successor(victim).is_some())).await;
        let (mut drifts, mut back) = (Vec::new(), Vec::new());
        for victim in &deleted {
            let new = successor(victim);
            let is_missed = new.is_none() && self.is_gone(&victim.child) && !self.is_gone(&victim.owner);
            if is_missed {
                let copy = victim.child.edited(manifest::strip_server_fields);
                let copy = copy.edited(|json| {
                    json["metadata"]["ownerReferences"] = victim.child.at("/metadata/ownerReferences").value.clone();
                });
                _ = answer(self.api.create(&copy, WriteOptions::default()).await)?;
            }
            let (owner, child) = (victim.owner.id().clone(), victim.child.id().clone());
            drifts.push(Drift { owner, child, missed_for: is_missed.then_some(patience.as_secs()) });
            back.extend(
                new.filter(|new| new.owners().any(|uid| uid == victim.owner.uid()))
                    .map(|child| Victim { owner: victim.owner.clone(), child }),
            );
        }
        Ok((drifts, back))
    }
}

impl Victim {
    /// The new one may have a generated name.
    fn successor_in(&self, objects: &Objects) -> Option<Object> {
        let stem = |object: &Object| object.at("/metadata/generateName").str().unwrap_or(object.name()).to_owned();
        let is_new = |new: &&Object| {
            new.uid() != self.child.uid()
                && new.namespace() == self.child.namespace()
                && stem(new) == stem(&self.child)
                && new.version_number() > self.child.version_number()
        };
        objects.iter().find(is_new).cloned()
    }
}

/// One child of each resource, and as many different kinds as there are.
fn choose(stack: &Objects, own: &Objects) -> Vec<Victim> {
    let (lineage, mut tried, mut victims) = (Lineage::new(stack, own), BTreeSet::new(), Vec::new());
    let candidates: Vec<_> =
        KINDS.iter().flat_map(|kind| own.of_kind(kind)).filter(|o| !stack.contains(o.id())).collect();
    for owner in
        own.iter().filter(|object| is_users_resource(object) && lineage.is_of_stack(object) && is_kept_up(object))
    {
        let is_child = |child: &&&Object| {
            let mut references = child.at("/metadata/ownerReferences").items();
            !child.is_leader_lock()
                && references.any(|it| it.get("controller").bool() == Some(true) && it.get("uid").text() == owner.uid())
        };
        let rank = |child: &&&Object| {
            let is_workload = KINDS[KINDS.len() - WORKLOADS..].iter().any(|kind| child.is(kind));
            (is_workload, tried.contains(&(&owner.id().kind, &child.id().kind)))
        };
        if let Some(&child) = candidates.iter().filter(is_child).min_by_key(rank) {
            tried.insert((&owner.id().kind, &child.id().kind));
            victims.push(Victim { owner: owner.clone(), child: child.clone() });
        }
    }
    victims.truncate(MOST);
    victims
}

/// A resource that has run to its end, or never got ready, is owed nothing.
fn is_kept_up(resource: &Object) -> bool {
    const ENDS: [&str; 4] = ["Succeeded", "Complete", "Completed", "Failed"];
    readiness(resource).is_none_or(|ready| resource.has_condition(ready))
        && !ENDS.iter().any(|end| resource.has_condition(end) || resource.at("/status/phase").text() == *end)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn model(name: &str, status: Value) -> Object {
        Object::new(
            json!({"apiVersion": "a.test/v1", "kind": "Model", "metadata": {"name": name, "uid": name}, "status": status}),
        )
    }

    fn child(owner: &str, api_version: &str, kind: &str) -> Object {
        let metadata = json!({"name": owner, "ownerReferences": [{"uid": owner, "controller": true}]});
        Object::new(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
    }

    #[test]
    fn each_resource_loses_another_kind_of_child_and_none_loses_data() {
        let models = [
            model("a", json!({})),
            model("b", json!({})),
            model("c", json!({})),
            model("done", json!({"phase": "Succeeded"})),
        ];
        let mut own: Objects = models.iter().collect();
        let stack = own.clone();
        for owner in ["a", "b", "done"] {
            own.extend([
                child(owner, "apps/v1", "Deployment"),
                child(owner, "v1", "Service"),
                child(owner, "v1", "ConfigMap"),
            ]);
        }
        own.extend([child("c", "v1", "Secret"), child("c", "v1", "PersistentVolumeClaim")]);
        let chosen: Vec<_> = choose(&stack, &own).iter().map(|victim| victim.child.id().to_string()).collect();
        assert_eq!(chosen, ["ConfigMap a", "Service b"]);
    }
}
