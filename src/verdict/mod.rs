//! Findings, waivers, a baseline and expectations, weighed into one verdict. Nothing here does I/O.

mod decide;
mod expect;
mod policy;
#[cfg(test)]
mod tests;
mod waive;

pub use decide::{Decision, Verdict, decide};
pub use expect::Expected;
pub use policy::{Baseline, Expect, Policy};
pub use waive::Waived;
