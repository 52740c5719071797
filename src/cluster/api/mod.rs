//! The Kubernetes API for objects of any kind, with the server's own words kept whole.

mod client;
mod discovery;
mod objects;
mod own_writes;
mod watch;

pub use client::{Api, ApiError};
pub use objects::{Listing, MANAGER, Reply, WriteOptions};
pub use own_writes::OwnWrites;
pub use watch::{Events, WatchEvent};
