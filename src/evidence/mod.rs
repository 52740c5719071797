//! All that a run saw, as plain data. Checks judge nothing else.

pub mod cluster;
pub mod inference;
