//! Whether a stack's pods are admitted and can run, as the users that the cluster allows.

mod admitted;
mod arbitrary_uid;
mod fixed_uid;
mod image_user;
mod init_blocked_by_mesh;
mod pod_security;
mod pods_refused;
mod root_forbidden;
mod runs_as_root;
mod scc;
mod standard;

pub(super) use admitted::is_by_policy;

pub const CHECKS: &[super::Check] = &[
    arbitrary_uid::CHECK,
    fixed_uid::CHECK,
    image_user::CHECK,
    init_blocked_by_mesh::CHECK,
    pod_security::CHECK,
    pods_refused::CHECK,
    root_forbidden::CHECK,
    runs_as_root::CHECK,
    scc::CHECK,
];
