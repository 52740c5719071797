//! From the user's inputs to finished runs.

mod batch;
mod clock;
pub mod credentials;
pub mod digests;
mod error;
mod guest;
mod options;
mod plan;
mod rendered;
mod session;
mod single;
mod snapshots;

pub use batch::{Batch, select};
pub use clock::Clock;
pub use error::{Failure, chain};
pub use options::{ClusterOptions, Options, Skippable, StackOptions};
pub use plan::{Plan, plan};
pub use rendered::Rendered;
pub use session::Session;
pub use single::{Context, Finished, run, run_rendered};
