//! What happens when the stack is installed over its previous release.

mod blocks_drain;
mod crds_not_applied;
mod deletes_data;
mod differs_from_fresh;
mod immutable_field;
mod missing_object;
mod orphaned;
mod previous_broken;
mod refused;
mod rejection;
mod rollout_anti_affinity;
mod rollout_on_rwo;
mod schema_tightened;
mod stored_version;

pub const CHECKS: &[super::Check] = &[
    blocks_drain::CHECK,
    crds_not_applied::CHECK,
    deletes_data::CHECK,
    differs_from_fresh::CHECK,
    immutable_field::CHECK,
    missing_object::CHECK,
    orphaned::CHECK,
    previous_broken::CHECK,
    refused::CHECK,
    rollout_anti_affinity::CHECK,
    rollout_on_rwo::CHECK,
    schema_tightened::CHECK,
    stored_version::CHECK,
];
