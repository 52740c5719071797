//! From the user's inputs to finished runs.

mod batch;
mod chart_flags;
mod clock;
pub mod credentials;
pub mod digests;
mod error;
mod guest;
mod implied;
mod options;
mod phase;
mod plan;
mod rendered;
mod sequence;
mod session;
mod single;

pub use batch::{Batch, select};
pub use clock::Clock;
pub use error::Failure;
pub use options::{ClusterOptions, Options, Skippable, StackOptions};
pub use plan::{Plan, plan};
pub use rendered::Rendered;
pub use sequence::{first_evidence, run_phases};
pub use session::Session;
pub use single::{Context, Finished, run, run_rendered};
