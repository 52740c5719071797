//! Calls a stack's hooks, looks into its pods and reads their logs, changing nothing of the stack.

mod complaints;
mod listen;
mod pod;
mod restless;
mod subject;
mod survey;
#[cfg(test)]
mod tests;
mod webhook;

pub use listen::listen;
pub use subject::Subject;
pub use survey::run;
pub use webhook::{await_hooks, call_all as call_hooks, hooks_with_ready_pod};
