//! What the stack's containers logged, and how they ended, in every phase after the install.

mod container_restarts;
#[cfg(test)]
pub mod fixtures;
mod panic;
mod recurring;
mod repeated_error;

pub(super) use container_restarts::restarts;

pub const CHECKS: &[super::Check] = &[container_restarts::CHECK, panic::CHECK, repeated_error::CHECK];
