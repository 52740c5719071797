//! The `native` provider: a whole node as children of this process, in namespaces of its own, with no Docker.

mod cgroup;
mod machine;
mod network;
mod node;
mod pause;
mod provider;
mod sandbox;
mod settings;
mod store;
mod volumes;

pub use provider::{Native, clean, prerequisites};
