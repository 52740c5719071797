//! What one list and its watch cover: a kind across the cluster, in one namespace, or one object.

use std::collections::BTreeSet;

use crate::{
    cluster::{Api, ApiError, Events, Listing},
    evidence::install::Resource,
    model::ObjectId,
};

#[derive(Clone, Debug)]
pub struct Feed {
    pub resource: Resource,
    /// An empty namespace or name stands for every one.
    pub key: ObjectId,
    /// Whether it is watched even while it has no objects.
    pub is_wanted_empty: bool,
}

impl Feed {
    pub fn whole(resource: Resource) -> Self {
        Self { key: resource.id("", ""), resource, is_wanted_empty: true }
    }

    /// One object that has no namespace.
    pub fn one(resource: Resource, name: String) -> Self {
        Self { key: resource.id("", &name), ..Self::whole(resource) }
    }

    /// Each of the kinds that has namespaces, in each of these.
    pub fn within(resources: &[Resource], namespaces: &BTreeSet<String>) -> impl Iterator<Item = Self> {
        resources.iter().filter(|resource| resource.namespaced).flat_map(move |resource| {
            namespaces.iter().map(|namespace| Self { key: resource.id(namespace, ""), ..Self::whole(resource.clone()) })
        })
    }

    pub fn if_any(self) -> Self {
        Self { is_wanted_empty: false, ..self }
    }

    /// The keys of the feeds that an object may come from.
    pub fn keys_for(id: &ObjectId) -> [ObjectId; 3] {
        let key = |namespace, name| ObjectId::new(&id.group, &id.kind, namespace, name);
        [key("", ""), key(&id.namespace, ""), id.clone()]
    }

    fn selector(&self) -> Option<String> {
        (!self.key.name.is_empty()).then(|| format!("metadata.name={}", self.key.name))
    }

    /// `briefly` asks for the metadata alone.
    pub async fn list(&self, api: &Api, briefly: bool) -> Result<Listing, ApiError> {
        let (selector, namespace) = (self.selector(), &self.key.namespace);
        let query = Vec::from_iter(selector.as_deref().map(|selector| ("fieldSelector", selector)));
        let listing = match briefly {
            true => api.list_briefly(&self.resource, namespace, &query).await,
            false => api.list(&self.resource, namespace, &query).await,
        };
        match listing {
            // The administrator of a namespace may get it, and list none.
            Err(error) if error.is_forbidden() && selector.is_some() && !briefly => {
                let objects = Vec::from_iter(api.get(&self.resource, "", &self.key.name).await?);
                let resource_version = objects.first().map(|o| o.resource_version().into()).unwrap_or_default();
                Ok(Listing { objects, resource_version })
            }
            listing => listing,
        }
    }

    pub async fn watch(&self, api: &Api, from: &str) -> Result<Events, ApiError> {
        let selector = self.selector();
        let query = Vec::from_iter(selector.as_deref().map(|selector| ("fieldSelector", selector)));
        api.watch(&self.resource, &self.key.namespace, &query, from).await
    }
}
