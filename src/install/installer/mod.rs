//! One installer for each way to install a stage.

mod api;
mod batches;
mod choice;
mod command;
mod definition;
mod head_start;
mod helm;
mod kubectl;
mod manifests;
mod prerequisites;

pub use batches::is_interceptor;
pub use choice::{foresee, of};
pub use definition::{Attempt, StageInstaller};
pub use head_start::head_start;
pub use helm::helm_test;
pub use prerequisites::until_served;
