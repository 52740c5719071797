//! The list of all checks.

use super::{
    Check, idempotency, identity, inference, install, port, rbac, resilience, rollback, runtime, scenario, snapshot,
    uninstall, upgrade, waiver, webhook,
};

const FAMILIES: &[&[Check]] = &[
    idempotency::CHECKS,
    identity::CHECKS,
    inference::CHECKS,
    install::CHECKS,
    port::CHECKS,
    rbac::CHECKS,
    resilience::CHECKS,
    rollback::CHECKS,
    runtime::CHECKS,
    scenario::CHECKS,
    snapshot::CHECKS,
    uninstall::CHECKS,
    upgrade::CHECKS,
    webhook::CHECKS,
    &[waiver::CHECK],
];

/// Every check, ordered by id.
pub fn all() -> Vec<&'static Check> {
    let mut checks: Vec<_> = FAMILIES.iter().copied().flatten().collect();
    checks.sort_by_key(|check| check.id);
    checks
}

pub fn find(id: &str) -> Option<&'static Check> {
    all().into_iter().find(|check| check.id == id)
}
