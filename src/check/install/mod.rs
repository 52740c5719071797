//! Whether a stack goes onto a cluster at the first try.

mod blamed_field;
mod conflict;
mod crd_in_same_stage;
mod curly_quotes;
mod duplicate_object;
mod garbled_text;
mod generate_name;
mod installer_failed;
mod missing_reference;
mod namespace_late;
mod namespace_missing;
mod needed_retry;
mod needs_cert_manager;
mod pod_fails;
mod races_webhook;
mod references;
mod refused;
mod removals;
mod removed_api;
mod server_fields;
mod too_large;
mod unknown_field;
mod unknown_kind;
mod unsettled;
mod values;

pub const CHECKS: &[super::Check] = &[
    conflict::CHECK,
    crd_in_same_stage::CHECK,
    curly_quotes::CHECK,
    duplicate_object::CHECK,
    garbled_text::CHECK,
    generate_name::CHECK,
    installer_failed::CHECK,
    missing_reference::CHECK,
    namespace_late::CHECK,
    namespace_missing::CHECK,
    needed_retry::CHECK,
    needs_cert_manager::CHECK,
    pod_fails::CHECK,
    races_webhook::CHECK,
    refused::CHECK,
    removed_api::CHECK,
    server_fields::CHECK,
    too_large::CHECK,
    unknown_field::CHECK,
    unknown_kind::CHECK,
    unsettled::CHECK,
];
