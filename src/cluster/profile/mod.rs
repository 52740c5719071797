//! Holding a cluster's pods to a profile's rules.

mod flags;

pub use flags::api_server_flags;
