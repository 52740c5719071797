//! Pure functions from evidence to findings. One file holds one check: its id, depth, explanation and rule.

#[cfg(test)]
pub mod bench;
mod catalog;
mod definition;
mod facts;
mod idempotency;
mod inference;
mod judge;
mod scenario;
mod snapshot;
pub mod waiver;

pub use catalog::{all, find};
pub use definition::{Check, Outcome};
pub use facts::Facts;
pub use judge::{CheckResult, Judgement, Status, judge};
