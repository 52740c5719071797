//! A provider's cluster together with the stand-ins and the profile that run in it.

#[cfg(all(test, target_os = "linux"))]
mod contract;
mod keeper;
mod running;
#[cfg(test)]
mod tests;

pub use keeper::{KEEPER_COMMAND, run_keeper};
pub use running::{Cluster, Remains};
