//! What the checks at depth `pods` share. No check lives here.

#[cfg(test)]
pub mod bench;
mod cause;
mod running;

pub use cause::{Cause, Failing, failing};
pub use running::{Listening, Running, has_port, hooks_behind, listening, running};
