//! The suite file: the user's words as typed values that know their lines.

pub mod policy;
mod scalar;

pub use scalar::{Condition, Timeout};
