//! The user's manifests as objects that know their file and line.

mod chart;
mod decode;
mod error;
mod folder;
mod hints;
mod kubectl;
mod kustomize;
#[cfg(test)]
mod like_kubectl;
mod load;
mod objects;
mod reader;
mod scalar;
mod scope;
#[cfg(test)]
mod tests;
mod tree;
mod write;
mod yaml;

pub use chart::{Capabilities, Release, ReleaseRequest, Rendering, unpacked};
pub use decode::{decode, decode_lossily};
pub use error::{InputError, LoadError};
pub use folder::{Shape, yaml_files};
pub use kubectl::documents as documents_as_kubectl;
pub use kustomize::{build as kustomize, tidy};
pub use load::load;
pub use objects::{parse, strip_server_fields};
pub use reader::{Reader, is_remote, public};
pub use scalar::Numbers;
pub use scope::{place, place_as};
pub use tree::Document;
pub use write::to_yaml;
pub use yaml::{documents, documents_with};
