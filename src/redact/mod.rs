//! Keeps credentials out of all that is shown or stored.
//!
//! A [`Redactor`] learns values where the inputs and the cluster hold them as credentials, and then redacts them
//! wherever they turn up. Evidence is collected and judged as it is, and redacted as it becomes output.

mod known;
mod names;
mod place;
mod redactor;
mod spots;
#[cfg(test)]
mod tests;

pub use known::clip;
pub use redactor::Redactor;
