//! Reproducing a fault: bundles, and shrinking and bisecting as loops over runs.

mod bisect;
mod bundle;
mod chart;
mod export;
mod migrate;
mod minimise;
mod secret_values;
mod shrink;
mod target;

pub use bisect::{Bisection, bisect};
pub use bundle::{gather, replay, save};
pub use shrink::shrink;
pub use target::Target;
