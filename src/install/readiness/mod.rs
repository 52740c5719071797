//! Whether an object is ready or gone, why not, and when to stop waiting. Pure functions of the cluster's state.

mod patience;
mod pod;
mod state;
pub mod terminating;
#[cfg(test)]
mod tests;
mod view;
mod workload;

pub use patience::{Patience, Turn, Waits, is_workload};
pub use pod::lacks_app_armor;
pub use state::NotReady;
pub use view::{View, crd_fault};
