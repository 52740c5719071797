//! The vocabulary shared by every other module. Nothing here does I/O.

mod axis;
mod version;

pub use axis::{ApplyMode, Depth, Phase, Profile, ProviderKind, Severity};
pub use version::KubeVersion;
