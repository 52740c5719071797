//! All that a run saw, as plain data. Checks judge nothing else.

pub mod cluster;
pub mod inference;
pub mod install;
pub mod probe;
mod run;
pub mod scenario;
pub mod sight;
pub mod snapshot;

pub use run::{Evidence, Installer, Omission, Setting, Stage};
