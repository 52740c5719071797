//! The `kind` provider, which drives the user's own `kind`.

mod config;
mod create;

pub use create::{prerequisites, start};
