//! A provider's cluster together with the stand-ins and the profile that run in it.

#[cfg(all(test, target_os = "linux"))]
mod contract;
mod daemon;
mod running;
#[cfg(test)]
mod tests;

pub use daemon::{DAEMON_COMMAND, run_daemon};
pub use running::{Cluster, Remains};
