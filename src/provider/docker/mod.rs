//! What kind and k3s share: their nodes are containers of the user's Docker engine.

mod containers;
mod engine;
mod provider;
mod provisioner;
mod settings;

pub use containers::Containers;
pub use engine::{engine_id, pull};
pub use provider::{Boot, DockerCluster};
pub use settings::{AUDIT_FOLDER, AUDIT_POLICY, NodeImages, api_server_flags, read_config};
