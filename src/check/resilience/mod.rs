//! How the running stack takes restarts, renewed certificates and deleted objects.

mod drift;
mod leftover;
mod not_ready_again;
mod outage;
mod pods_not_back;
mod restart_rolls;
mod stuck;
mod webhooks;

pub const CHECKS: &[super::Check] = &[
    drift::CHECK,
    leftover::CHECK,
    not_ready_again::CHECK,
    outage::CHECK,
    pods_not_back::CHECK,
    restart_rolls::CHECK,
    stuck::CHECK,
    webhooks::AFTER_RESTART,
    webhooks::AFTER_ROTATION,
];

const KEPT: &str = "the scenarios' objects are kept by --keep";

/// An operator whose pod was restarted, and what else came of the phase.
#[cfg(test)]
fn shaken(edit: impl FnOnce(&mut crate::evidence::resilience::Resilience)) -> crate::evidence::Evidence {
    let mut evidence = super::runtime::fixtures::operator();
    let shaken = evidence.resilience.insert(Default::default());
    shaken.restart.workloads.push(evidence.probe.pods[0].workload.clone());
    shaken.restart.hooks.clone_from(&evidence.probe.hooks);
    edit(shaken);
    evidence
}

#[cfg(test)]
fn model(name: &str) -> crate::model::ObjectId {
    crate::model::ObjectId::new("a.test", "Model", "team", name)
}

/// The deletion of the model `iris`.
#[cfg(test)]
fn deleted(held_by: &[&str], unowned: &str) -> crate::evidence::Evidence {
    use crate::evidence::resilience::{Deletion, Removal};
    let object =
        super::fixtures::objects("{apiVersion: a.test/v1, kind: Model, metadata: {name: iris, namespace: team}}");
    let held_by = held_by.iter().map(|name| name.to_string()).collect();
    let deletions = vec![Deletion { object: object.iter().next().unwrap().clone(), source: None, held_by }];
    shaken(|shaken| shaken.removal = Some(Removal { deletions, unowned: super::fixtures::objects(unowned) }))
}
