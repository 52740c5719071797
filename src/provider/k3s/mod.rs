//! The `k3s` provider: a k3s server in one container, started through `testcontainers`.

mod arguments;
mod create;

pub use create::{prerequisites, start};
