//! Holding a cluster's pods to a profile's rules, by admission webhooks that the harness serves.

mod enforcer;
mod flags;
mod objects;
mod rules;

pub use enforcer::{Enforcer, Handover};
pub use flags::api_server_flags;
