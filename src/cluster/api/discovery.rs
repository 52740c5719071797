//! Which kinds a server serves. One group at a time, so that a broken one spoils nothing.

use std::{collections::HashMap, sync::MutexGuard, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{Api, ApiError};
use crate::evidence::install::Resource;

const DISCOVERY_LAG: Duration = Duration::from_secs(30);

impl Api {
    fn cache(&self) -> MutexGuard<'_, HashMap<String, Vec<Resource>>> {
        self.discovered.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// The resource for a kind. The server is asked again before a kind is called unknown.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Resource, ApiError> {
        let pick = |resources: &Vec<Resource>| resources.iter().find(|resource| resource.kind == kind).cloned();
        if let Some(resource) = self.cache().get(api_version).and_then(pick) {
            return Ok(resource);
        }
        let not_served = || ApiError::NotServed { kind: kind.into(), api_version: api_version.into() };
        match self.discover(api_version).await {
            Err(error) if !error.is_absent() => Err(error),
            found => found.ok().as_ref().and_then(pick).ok_or_else(not_served),
        }
    }

    /// Every kind in every version, each group's preferred version first. Groups that fail are left out.
    pub async fn resources(&self) -> Result<Vec<Resource>, ApiError> {
        let versions: Vec<String> = std::iter::once("v1".to_owned()).chain(self.group_versions().await?).collect();
        let found = stream::iter(versions).map(|version| async move { self.discover(&version).await }).buffered(4);
        let mut resources = Vec::new();
        for result in found.collect::<Vec<_>>().await {
            match result {
                Err(error @ ApiError::Unreachable(_)) => return Err(error),
                result => resources.extend(result.unwrap_or_default()),
            }
        }
        Ok(resources)
    }

    /// Waits until [`Api::resources`] has a kind, or for as long as that could take. Discovery sends no events.
    pub async fn until_listed(&self, api_version: &str, kind: &str) -> Result<(), ApiError> {
        let deadline = Instant::now() + DISCOVERY_LAG;
        while Instant::now() < deadline {
            let is_listed = self.group_versions().await?.iter().any(|listed| listed == api_version);
            match self.resource(api_version, kind).await {
                Err(error @ ApiError::Unreachable(_)) => return Err(error),
                Ok(_) if is_listed => break,
                _ => sleep(Duration::from_millis(25)).await,
            }
        }
        Ok(())
    }

    async fn group_versions(&self) -> Result<Vec<String>, ApiError> {
        let groups = APIGroupList::deserialize(self.fetch("/apis").await?).map_err(ApiError::unreachable)?.groups;
        Ok(groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version).collect())
    }

    /// Drops what was discovered, after kinds were removed.
    pub fn forget_kinds(&self) {
        self.cache().clear();
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>, ApiError> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let list = self.fetch(&super::objects::group_path(group, version)).await?;
        let list = APIResourceList::deserialize(list).unwrap_or_default().resources;
        let resources: Vec<_> = (list.into_iter().filter(|resource| !resource.name.contains('/')))
            .map(|resource| Resource {
                group: group.into(),
                version: version.into(),
                kind: resource.kind,
                plural: resource.name,
                namespaced: resource.namespaced,
                verbs: resource.verbs,
            })
            .collect();
        self.cache().insert(api_version.into(), resources.clone());
        Ok(resources)
    }
}
