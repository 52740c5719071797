//! Real clusters behind one trait, with the profiles and stand-ins that run in them.

mod api;
mod provider;

pub use api::{Api, ApiError, Listing, MANAGER, Reply, WatchEvent, WriteOptions};
pub use provider::{Access, ClusterError, ClusterRequest, Provider, Stream};
