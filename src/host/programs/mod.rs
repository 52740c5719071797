//! The Kubernetes programs that the harness runs, each fetched once into the cache.

mod archive;
mod locate;
mod pins;
mod store;

pub use locate::{Node, Server, cached_versions, check_server, helm, kubectl, kustomize, node, prefetch, server};
pub use pins::pinned_versions;
pub use store::ProgramError;
