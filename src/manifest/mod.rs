//! The user's manifests as objects that know their file and line.

mod decode;
mod error;
mod objects;
mod scalar;
mod scope;
mod yaml;

pub use decode::decode;
pub use error::InputError;
pub use objects::parse;
pub use scope::{is_cluster_scoped, place};
pub use yaml::{Document, Numbers, documents};
