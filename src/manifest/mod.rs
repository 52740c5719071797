//! The user's manifests as objects that know their file and line.

mod chart_files;
mod decode;
mod error;
mod folder;
mod helm;
mod kustomize;
mod objects;
mod reader;
mod scalar;
mod scope;
#[cfg(test)]
mod tests;
mod write;
mod yaml;

pub use decode::decode;
pub use error::{InputError, LoadError};
pub use folder::{Shape, yaml_files};
pub use helm::Release;
pub use kustomize::tidy;
pub use objects::{parse, strip_server_fields};
pub use reader::{Reader, is_remote, public};
pub use scope::place;
pub use write::to_yaml;
pub use yaml::{Document, Numbers, documents, documents_with};
