//! The library's public face, for an operator's own `cargo test`.

mod cluster;
mod error;
mod stack;

pub use cluster::{Cluster, ClusterBuilder};
pub use error::Error;
pub use stack::Stack;
