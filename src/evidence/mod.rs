//! All that a run saw, as plain data. Checks judge nothing else.

pub mod cluster;
pub mod inference;
pub mod install;
pub mod probe;
mod redact;
mod run;
pub mod scenario;
pub mod snapshot;

pub use redact::Redactor;
pub use run::{Evidence, Installer, Omission, Setting, Stage};
