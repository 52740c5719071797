//! The suite file: the user's words as typed values that know their lines.

mod file;
mod matrix;
pub mod policy;
mod scalar;
mod scenario;
mod spec;
mod stage;
pub mod step;
#[cfg(test)]
mod tests;
mod vars;

pub use file::{API_VERSION, Suite, SuiteFile};
pub use matrix::{CLUSTER_AXES, Cell, Matrix};
pub use policy::{Expectation, Snapshots, Waiver};
pub use scalar::{Condition, Timeout};
pub use scenario::{Gateway, Port, Scenario};
pub use spec::SuiteSpec;
pub use stage::StageSpec;
pub use step::Step;
pub use vars::substitute;
