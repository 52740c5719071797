//! From the user's inputs to finished runs.

mod batch;
pub mod credentials;
pub mod digests;
mod error;
mod guest;
mod options;
mod plan;
mod rendered;
mod session;
mod single;

pub use batch::{Batch, select};
pub use error::{Failure, chain};
pub use options::{ClusterOptions, Options, Skippable, StackOptions};
pub use plan::{Plan, plan};
pub use rendered::Rendered;
pub use session::{Clock, Session};
pub use single::{Context, Finished, run, run_rendered};
