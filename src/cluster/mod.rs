//! Real clusters behind one trait, with the profiles and stand-ins that run in them.

mod provider;

pub use provider::{Access, ClusterError, ClusterRequest, Provider, Stream};
