//! What a second install of the same release does.

mod aggregated_rules;
mod already_exists;
mod ca_overwritten;
mod changed;
mod conflict;
mod not_stored;
mod refused;
mod render_differs;
mod replicas_reset;
mod restless_controller;
mod second_install;

pub const CHECKS: &[super::Check] = &[
    aggregated_rules::CHECK,
    already_exists::CHECK,
    ca_overwritten::CHECK,
    changed::CHECK,
    conflict::CHECK,
    not_stored::CHECK,
    refused::CHECK,
    render_differs::CHECK,
    replicas_reset::CHECK,
    restless_controller::CHECK,
];
