//! Child processes that cannot outlive or wedge the harness.

mod daemon;
mod group;
mod run;

pub use daemon::{Daemon, Exit};
pub use group::RunError;
pub use run::{Finished, RunOptions, run};
