//! Which kinds a server serves. One group at a time, so that a broken one spoils nothing.

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde::Deserialize;

use super::{Api, ApiError, answer};
use crate::{
    evidence::Resource,
    host::{Wait, timeouts},
    model::Status,
};

impl Api {
    /// The resource for a kind. The server is asked again before a kind is called unknown.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Resource, ApiError> {
        let pick = |resources: &Vec<Resource>| resources.iter().find(|resource| resource.kind == kind).cloned();
        if let Some(resource) = self.discovered.lock().get(api_version).and_then(pick) {
            return Ok(resource);
        }
        let not_served = || ApiError::Refused(Status::no_kind_match(kind, api_version));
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
            resources.extend(answer(result)?.unwrap_or_default());
        }
        Ok(resources)
    }

    /// Waits until discovery has these kinds, each with its `apiVersion`, or for as long as that could take.
    pub async fn until_served(&self, mut kinds: Vec<(String, String)>) -> Result<(), ApiError> {
        let mut wait = Wait::polling(timeouts().propagation);
        while !kinds.is_empty() {
            let listed = self.group_versions().await?;
            for (api_version, kind) in std::mem::take(&mut kinds) {
                if !listed.contains(&api_version) || answer(self.resource(&api_version, &kind).await)?.is_err() {
                    kinds.push((api_version, kind));
                }
            }
            if kinds.is_empty() || !wait.again().await {
                break;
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
        self.discovered.lock().clear();
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>, ApiError> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        // It is the user's text, and is about to be a path.
        let is_name = |text: &str| text.bytes().all(|letter| letter.is_ascii_alphanumeric() || b".-".contains(&letter));
        if !is_name(group) || !is_name(version) {
            return Ok(Vec::new());
        }
        let list = self.fetch(&format!("/{}/{api_version}", if group.is_empty() { "api" } else { "apis" })).await?;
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
        self.discovered.lock().insert(api_version.into(), resources.clone());
        Ok(resources)
    }
}
