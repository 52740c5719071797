//! Whether a stack goes onto a cluster at the first try.

mod blamed_field;
mod conflict;
mod crd_in_same_stage;
mod curly_quotes;
mod duplicate_key;
mod duplicate_object;
mod garbled_text;
mod generate_name;
mod helm_test;
mod hook_order;
mod installer_failed;
mod integer_as_float;
mod missing_reference;
mod moved;
mod name_too_long;
mod namespace_late;
mod namespace_missing;
mod needed_retry;
mod needs_cert_manager;
mod pod_fails;
mod races_webhook;
mod references;
mod refused;
mod release_name;
mod release_namespace;
mod removals;
mod removed_api;
mod second_release;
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
    duplicate_key::CHECK,
    duplicate_object::CHECK,
    garbled_text::CHECK,
    generate_name::CHECK,
    helm_test::CHECK,
    hook_order::CHECK,
    installer_failed::CHECK,
    integer_as_float::CHECK,
    missing_reference::CHECK,
    name_too_long::CHECK,
    namespace_late::CHECK,
    namespace_missing::CHECK,
    needed_retry::CHECK,
    needs_cert_manager::CHECK,
    pod_fails::CHECK,
    races_webhook::CHECK,
    refused::CHECK,
    release_name::CHECK,
    release_namespace::CHECK,
    removed_api::CHECK,
    second_release::CHECK,
    server_fields::CHECK,
    too_large::CHECK,
    unknown_field::CHECK,
    unknown_kind::CHECK,
    unsettled::CHECK,
];
