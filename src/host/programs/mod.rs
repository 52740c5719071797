//! The Kubernetes programs that the harness runs, each fetched once into the cache.

mod archive;
mod default;
mod helm;
mod locate;
mod makers;
mod pins;
mod prefetch;
mod store;

pub use default::default_version;
pub use helm::Helm;
pub use locate::{Node, Server, cached_versions, check_server, kubectl, kustomize, node, server};
pub use pins::pinned_versions;
pub use prefetch::prefetch;
pub use store::ProgramError;
