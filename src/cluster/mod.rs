//! Real clusters behind one trait, with the profiles and stand-ins that run in them.

mod access;
mod api;
mod audit;
mod components;
#[cfg(all(test, target_os = "linux"))]
mod contract;
mod control_plane;
mod docker;
mod egress;
mod error;
mod facade;
mod forward;
mod guard;
mod housekeeping;
mod https;
mod images;
mod k3s;
mod keeper;
mod kind;
mod kubeconfig;
mod mirror;
#[cfg(target_os = "linux")]
mod native;
mod own;
mod pki;
mod profile;
mod provider;
mod readiness;
mod stand_in;
mod supervisor;
#[cfg(test)]
mod tests;
mod tool;
mod unverified;

pub use access::Access;
pub use api::{Api, ApiError, Events, Listing, MANAGER, Reply, WatchEvent, WriteOptions};
pub use error::ClusterError;
pub use facade::{Cluster, Remains};
pub use forward::connect;
pub use guard::{Guard, Mode};
pub use housekeeping::{clean, prerequisites};
pub use keeper::{KEEPER_COMMAND, run_keeper};
pub use provider::{Callback, ClusterRequest, Provider, Stream};
pub use unverified::AnyCertificate;

#[cfg(not(target_os = "linux"))]
const ONLY_ON_LINUX: &str = "run outside Linux: use --cluster kind";
pub use audit::AuditLog;
