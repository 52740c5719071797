//! The list of all checks.

use super::{Check, idempotency, identity, inference, install, port, rbac, scenario, snapshot, waiver, webhook};

const FAMILIES: &[&[Check]] = &[
    idempotency::CHECKS,
    identity::CHECKS,
    install::CHECKS,
    port::CHECKS,
    rbac::CHECKS,
    webhook::CHECKS,
    inference::CHECKS,
    scenario::CHECKS,
    snapshot::CHECKS,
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
