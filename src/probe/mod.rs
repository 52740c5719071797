//! Calls a stack's hooks and looks into its pods, changing nothing of the stack.

mod pod;
mod restless;
mod subject;
mod survey;
#[cfg(test)]
mod tests;
mod webhook;

pub use subject::Subject;
pub use survey::{ProbeError, await_hooks, run};
