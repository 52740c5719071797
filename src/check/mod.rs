//! Pure functions from evidence to findings. One file holds one check: its id, depth, explanation and rule.

mod absence;
mod catalog;
mod causes;
mod charts;
mod coverage;
mod definition;
mod facts;
#[cfg(test)]
pub mod fixtures;
mod idempotency;
mod identity;
mod inference;
mod install;
mod judge;
mod logs;
mod merge;
#[cfg(test)]
mod order;
mod phrase;
mod pods;
mod port;
mod rbac;
mod resilience;
mod rollback;
mod runtime;
mod scenario;
mod schemas;
mod snapshot;
#[cfg(test)]
mod stack_fixture;
mod uninstall;
mod upgrade;
pub mod waiver;
mod webhook;

pub use catalog::{all, find};
pub use causes::gist;
pub use coverage::is_required;
pub use definition::{Check, Outcome};
pub use facts::Facts;
pub use judge::{CheckResult, Judgement, Status, judge};
pub use phrase::and_more;
pub use uninstall::leftovers;
