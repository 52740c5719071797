//! The suite file: the user's words as typed values that know their lines.

pub mod policy;
mod scalar;
mod scenario;
pub mod step;

pub use scalar::{Condition, Timeout};
pub use scenario::{Gateway, Port, Scenario, ScenarioNamespace};
pub use step::Step;
