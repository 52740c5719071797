//! What one list and its watch cover: a kind across the cluster, in one namespace, or one object.

use kube::api::ListParams;

use super::{Api, ApiError, objects::Listing};
use crate::{evidence::Resource, model::ObjectId};

#[derive(Clone, Debug)]
pub struct Feed {
    pub resource: Resource,
    /// An empty namespace or name stands for every one.
    pub key: ObjectId,
    /// A label selector. Such a feed needs a cache of its own.
    pub labels: Option<String>,
    /// Whether it is watched even if it has no objects at first.
    pub is_wanted_empty: bool,
}

impl Feed {
    pub fn new(resource: Resource, namespace: &str, name: &str) -> Self {
        Self { key: resource.id(namespace, name), resource, labels: None, is_wanted_empty: true }
    }

    pub fn whole(resource: Resource) -> Self {
        Self::new(resource, "", "")
    }

    pub fn params(&self) -> ListParams {
        let field_selector = (!self.key.name.is_empty()).then(|| format!("metadata.name={}", self.key.name));
        ListParams { field_selector, label_selector: self.labels.clone(), ..ListParams::default() }
    }

    pub async fn list(&self, api: &Api) -> Result<Listing, ApiError> {
        match api.list(&self.resource, &self.key.namespace, &self.params()).await {
            // The administrator of a namespace may get it, and list none.
            Err(error) if error.is_forbidden() && !self.key.name.is_empty() && self.labels.is_none() => {
                let objects = Vec::from_iter(api.get(&self.resource, &self.key.namespace, &self.key.name).await?);
                Ok(Listing { objects, resource_version: String::new() })
            }
            listing => listing,
        }
    }
}
