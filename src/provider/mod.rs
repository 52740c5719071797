//! Where clusters come from: five providers behind one trait.

pub mod access;
mod audit;
mod components;
mod control_plane;
mod definition;
mod docker;
pub mod egress;
mod error;
mod guard;
mod heap;
mod housekeeping;
mod images;
mod k3s;
mod kind;
mod kubeconfig;
#[cfg(target_os = "linux")]
mod native;
mod nodes;
mod profile_flags;
mod start;
mod supervisor;
pub mod tool;

pub use access::Access;
pub use audit::AuditLog;
pub use definition::{Callback, Capabilities, ClusterRequest, Provider};
pub use error::ClusterError;
pub use guard::{Guard, Mode};
pub use housekeeping::{clean, prerequisites};
pub use kubeconfig::context_namespace;
pub use start::start;

#[cfg(not(target_os = "linux"))]
const ONLY_ON_LINUX: &str = "run outside Linux: use --cluster kind";
