//! The suite file: the user's words as typed values that know their lines.

mod scalar;

pub use scalar::{Condition, Timeout};
