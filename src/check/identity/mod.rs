//! Whether a stack's pods are admitted and can run, as the users that the cluster allows.

mod admitted;
mod fixed_uid;
mod pod_security;
mod pods_refused;
mod root_forbidden;
mod scc;
mod standard;

pub(super) use admitted::is_by_policy;

pub const CHECKS: &[super::Check] =
    &[fixed_uid::CHECK, pod_security::CHECK, pods_refused::CHECK, root_forbidden::CHECK, scc::CHECK];
