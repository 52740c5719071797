//! What the checks at depth `pods` share. No check lives here.

mod cause;
#[cfg(test)]
pub mod fixtures;
mod running;

pub use cause::{Cause, Failing, failing};
pub use running::{Listening, Running, has_port, hooks_behind, listening, running};
