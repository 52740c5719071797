//! Whether ports can be had, and whether connections find them.

mod calls;
mod container_clash;
mod fixed_node_port;
mod host_network_dns;
mod host_port_rollout;
mod listed_twice;
mod loopback;
mod network_policy;
mod not_listening;
mod privileged;
mod probe_undeclared;
mod selects_neighbour;
mod target_undeclared;
mod wrong_address;

pub const CHECKS: &[super::Check] = &[
    container_clash::CHECK,
    fixed_node_port::CHECK,
    host_network_dns::CHECK,
    host_port_rollout::CHECK,
    listed_twice::CHECK,
    loopback::CHECK,
    network_policy::CHECK,
    not_listening::CHECK,
    privileged::CHECK,
    probe_undeclared::CHECK,
    selects_neighbour::CHECK,
    target_undeclared::CHECK,
    wrong_address::CHECK,
];
