//! What plays cert-manager, the webhook servers and the aggregated APIs where nothing of the stack runs.
//!
//! Each decides from the cluster's live objects alone. The deciding is pure, and `state` does the writing.

mod aggregated;
mod calls;
mod cert_manager;
mod change;
pub mod profile;
mod runner;
mod secret;
mod server;
mod state;
mod watched;

pub use cert_manager::beyond_stand_in;
pub use runner::{Handover, StandIns};
