//! Findings, waivers, a baseline and expectations, weighed into one verdict. Nothing here does I/O.

mod decide;
mod expect;
mod policy;
mod result;
#[cfg(test)]
mod tests;
mod waive;

pub use decide::{Decision, decide};
pub use expect::Expected;
pub use policy::{Baseline, Expect, Policy, Unused};
pub use result::Verdict;
pub use waive::Waived;
