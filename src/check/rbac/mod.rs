//! Whether a stack's accounts may do what its controllers need.

mod account_missing;
mod aggregated_rules_lost;
mod audit;
mod finalizers;
mod kind_not_listable;
mod leader_election;
mod refused;
mod role_missing;
mod unknown_resource;

pub const CHECKS: &[super::Check] = &[
    account_missing::CHECK,
    aggregated_rules_lost::CHECK,
    finalizers::CHECK,
    kind_not_listable::CHECK,
    leader_election::CHECK,
    refused::CHECK,
    role_missing::CHECK,
    unknown_resource::CHECK,
];
