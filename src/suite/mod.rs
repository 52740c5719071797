//! The suite file: the user's words as typed values that know their lines.

mod file;
mod image;
mod matrix;
mod overlay;
pub mod policy;
mod scalar;
mod scenario;
mod scenario_list;
mod spec;
mod stage;
pub mod step;
mod template;
#[cfg(test)]
mod tests;
mod vars;

pub use file::{Suite, SuiteFile};
pub use image::ImageSpec;
pub use matrix::{CLUSTER_AXES, Cell, Matrix};
pub use overlay::OverlayFile;
pub use policy::{Expectation, Snapshots, Waiver};
pub use scalar::{Condition, Expression, Timeout};
pub use scenario::{Gateway, Port, Scenario};
pub use scenario_list::is_scenario_file;
pub use spec::{ClusterSpec, SuiteSpec};
pub use stage::{StageList, StageSpec};
pub use step::Step;
pub use template::API_VERSION;
pub use vars::{Unknown, fill_late, substitute};
