//! What the suite's own steps showed, also around an upgrade and the second install.

mod not_rejected;
mod old_object_broken;
mod outage;
mod retried;
mod setup_failed;
mod step_failed;
pub(super) mod steps;

pub const CHECKS: &[super::Check] = &[
    not_rejected::CHECK,
    old_object_broken::CHECK,
    outage::ON_REINSTALL,
    outage::ON_UPGRADE,
    retried::CHECK,
    setup_failed::CHECK,
    step_failed::CHECK,
];
