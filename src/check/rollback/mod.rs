//! What happens when the previous release is put back.

mod failed;

pub const CHECKS: &[super::Check] = &[failed::CHECK];
