//! From any place that holds manifests to its objects.

use std::path::Path;

use super::{InputError, LoadError, Reader, Shape, folder, kustomize, parse, reader::shown};
use crate::model::Object;

/// The objects of a file, folder, kustomization, URL, or `-`. There is at least one.
pub async fn load(reader: &Reader, location: &str) -> Result<Vec<Object>, LoadError> {
    let objects = match Shape::of(location) {
        Shape::File => parse(&reader.text(location).await?)?,
        Shape::Folder => folder::objects(reader, Path::new(location)).await?,
        Shape::Kustomization(folder) => kustomize::build(reader, &folder, &[]).await?,
        Shape::Chart(_) => {
            return Err(InputError::new(location, "this is a Helm chart").help("give it a stage of its own").into());
        }
    };
    if objects.is_empty() {
        return Err(InputError::new(shown(location), "holds no Kubernetes objects").into());
    }
    Ok(objects)
}
