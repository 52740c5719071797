//! What happens when the stack is installed over its previous release.

mod differs_from_fresh;
mod immutable_field;
mod orphaned;
mod previous_broken;
mod refused;
mod rejection;
mod stored_version;

pub const CHECKS: &[super::Check] = &[
    differs_from_fresh::CHECK,
    immutable_field::CHECK,
    orphaned::CHECK,
    previous_broken::CHECK,
    refused::CHECK,
    stored_version::CHECK,
];
