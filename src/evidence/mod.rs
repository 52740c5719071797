//! All that a run saw, as plain data. Checks judge nothing else.

pub mod chart;
pub mod cluster;
mod coverage;
pub mod inference;
pub mod install;
pub mod probe;
pub mod resilience;
mod resource;
mod run;
pub mod runtime;
pub mod scenario;
pub mod sight;
pub mod snapshot;
mod writers;

pub use coverage::Observation;
pub use resource::Resource;
pub use run::{Evidence, Installer, Omission, Setting, Stage};
pub use writers::{Writer, Writers};
