//! Holding a cluster's pods to a profile's rules, by admission webhooks that the harness serves.

mod enforcer;
mod objects;
mod rules;

pub use enforcer::{Enforcer, Handover};
