//! Image archives, and putting what they hold into a node's containerd.

mod archive;
mod containerd;
mod reference;

pub use archive::Archive;
pub use containerd::Containerd;
