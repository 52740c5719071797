//! Admission webhooks, conversion webhooks and aggregated APIs.

mod backend;
mod calls;
mod certificate;
mod isolation;
mod repetition;
mod sample;
mod schema;

pub use calls::{call_all, examine_all};
