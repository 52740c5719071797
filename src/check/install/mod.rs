//! Whether a stack goes onto a cluster at the first try.

mod blamed_field;
mod certificate_invalid;
mod config_unparsable;
mod conflict;
mod control_plane_only;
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
mod invalid_image;
mod metadata_pruned;
mod missing_reference;
mod mount_is_folder;
mod moved;
mod name_too_long;
mod namespace_late;
mod namespace_missing;
mod needed_retry;
mod needs_cert_manager;
mod pod_fails;
mod pull_secret_missing;
mod races_webhook;
mod reference_table;
mod references;
mod refused;
mod release_name;
mod release_namespace;
mod removals;
mod removed_api;
mod second_release;
mod selects_nothing;
mod server_fields;
mod template_breaks;
mod too_large;
mod unknown_field;
mod unknown_kind;
mod unsettled;
mod values;
mod volume_missing;

pub const CHECKS: &[super::Check] = &[
    certificate_invalid::CHECK,
    config_unparsable::CHECK,
    conflict::CHECK,
    control_plane_only::CHECK,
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
    invalid_image::CHECK,
    metadata_pruned::CHECK,
    missing_reference::CHECK,
    mount_is_folder::CHECK,
    name_too_long::CHECK,
    namespace_late::CHECK,
    namespace_missing::CHECK,
    needed_retry::CHECK,
    needs_cert_manager::CHECK,
    pod_fails::CHECK,
    pull_secret_missing::CHECK,
    races_webhook::CHECK,
    refused::CHECK,
    release_name::CHECK,
    release_namespace::CHECK,
    removed_api::CHECK,
    second_release::CHECK,
    selects_nothing::CHECK,
    server_fields::CHECK,
    template_breaks::CHECK,
    too_large::CHECK,
    unknown_field::CHECK,
    unknown_kind::CHECK,
    unsettled::CHECK,
    volume_missing::CHECK,
];
