//! The one way to a cluster that the harness did not start.
//!
//! The harness, Helm, kubectl and commands all get a kubeconfig that points at a proxy in this process. So it is known
//! what the run made, whoever made it, and a write to anything else can be stopped.

mod ledger;
mod provenance;
mod proxy;
mod rules;
mod shared;
mod sweep;
mod target;

pub use ledger::{Made, Mode};
pub use proxy::Guard;
