//! How the resources differ from their accepted snapshots.

mod added;
mod changed;
mod comparison;
mod removed;

pub const CHECKS: &[super::Check] = &[added::CHECK, changed::CHECK, removed::CHECK];
