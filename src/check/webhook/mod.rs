//! Whether the API server can call a stack's admission webhooks, conversion webhooks and aggregated APIs.

mod backend;
mod blocks_own_pods;
mod ca_missing;
mod ca_source_missing;
mod certificate_expired;
mod certificate_names;
mod certificate_not_reloaded;
mod certificate_untrusted;
mod handler_fails;
mod issuer_missing;
mod mutation_not_idempotent;
mod network_policy;
mod no_pods;
mod no_readiness_probe;
mod path_not_served;
mod pem;
mod served;
mod service_missing;
mod service_port_missing;
mod target_port;
mod unreachable;

pub(super) use backend::{WebhookBackend, blame};

pub const CHECKS: &[super::Check] = &[
    blocks_own_pods::CHECK,
    ca_missing::CHECK,
    ca_source_missing::CHECK,
    certificate_expired::CHECK,
    certificate_names::CHECK,
    certificate_not_reloaded::CHECK,
    certificate_untrusted::CHECK,
    handler_fails::CHECK,
    issuer_missing::CHECK,
    mutation_not_idempotent::CHECK,
    network_policy::CHECK,
    no_pods::CHECK,
    no_readiness_probe::CHECK,
    path_not_served::CHECK,
    service_missing::CHECK,
    service_port_missing::CHECK,
    target_port::CHECK,
    unreachable::CHECK,
];
