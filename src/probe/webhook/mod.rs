//! Admission webhooks, conversion webhooks and aggregated APIs.

mod backend;
mod calls;
mod certificate;
mod isolation;
mod operations;
mod repetition;
mod review;
mod sample;
mod schema;

pub use backend::hooks_with_ready_pod;
pub use calls::{await_hooks, call_all, examine_all};
