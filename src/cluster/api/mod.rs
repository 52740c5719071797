//! The Kubernetes API for objects of any kind, with the server's own words kept whole.

mod client;
mod definitions;
mod discovery;
mod objects;
mod watch;

pub use client::{Api, ApiError};
pub use definitions::NewestDefinition;
pub use objects::{Listing, MANAGER, Reply, WriteOptions};
pub use watch::WatchEvent;
