//! The vocabulary shared by every other module. Nothing here does I/O.

pub mod admission;
mod axis;
pub mod chart;
pub mod diff;
pub mod exposure;
mod field;
mod finding;
pub mod flags;
mod id;
mod index;
mod lineage;
pub mod listener;
mod object;
mod objects;
mod origin;
pub mod pull;
pub mod rbac;
pub mod scc;
pub mod selector;
mod status;
mod version;
pub mod webhook;
pub mod wiring;
mod workload;

pub use axis::{ApplyMode, Depth, Phase, Profile, ProviderKind, Severity};
pub use field::Field;
pub use finding::{Finding, Symptom};
pub use id::{CERT_MANAGER, ObjectId};
pub use index::Key;
pub use lineage::Lineage;
pub use object::{LEADER, Object};
pub use objects::Objects;
pub use origin::{Lines, Origin, Source, SourceFile};
pub use status::Status;
pub use version::{HelmMajor, KubeVersion};
pub use workload::Workload;
