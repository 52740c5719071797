//! What a second install of the same release does.

mod render_differs;

pub const CHECKS: &[super::Check] = &[render_differs::CHECK];
