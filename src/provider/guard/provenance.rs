//! Whether an object is the run's, where that takes more than the list of what it made.

use super::{Made, shared::Shared, target::Target};
use crate::{
    evidence::{Writer, Writers},
    model::Object,
};

/// Owner references can form a ring.
const GENERATIONS: usize = 8;

impl Shared {
    /// Whether the run made an object, its namespace, or one of its ancestors.
    pub async fn is_own(&self, object: &Object) -> bool {
        let mut object = object.clone();
        for _ in 0..GENERATIONS {
            if self.ledger.lock().has_made(&object) {
                return true;
            }
            let Some(owner) = self.owner_of(&object).await else { break };
            object = owner;
        }
        false
    }

    async fn owner_of(&self, object: &Object) -> Option<Object> {
        let owner = object.at("/metadata/ownerReferences/0");
        let resource = self.api.resource(owner.get("apiVersion").str()?, owner.get("kind").str()?).await.ok()?;
        let found = self.api.get(&resource, object.namespace(), owner.get("name").str()?).await.ok()??;
        (found.uid() == owner.get("uid").text()).then_some(found)
    }

    /// Whether deleting an object would delete somebody else's, as a CRD takes all objects of its kind along.
    pub async fn takes_others_along(&self, object: &Object) -> bool {
        if !object.is("CustomResourceDefinition") || !object.has_condition("Established") {
            return false;
        }
        let Some(&version) = object.served_versions().first() else { return false };
        let instances = async {
            let api_version = format!("{}/{version}", object.at("/spec/group").text());
            let resource = self.api.resource(&api_version, object.at("/spec/names/kind").text()).await?;
            self.api.list_metadata(&resource, "", &Default::default()).await
        };
        let instances = match instances.await {
            Ok(listing) => listing.objects,
            // What cannot be listed may be anybody's.
            Err(error) => return !error.is_absent(),
        };
        for instance in instances {
            if !self.is_own(&instance).await {
                return true;
            }
        }
        false
    }

    /// The claims that Kubernetes made for a StatefulSet. They have no owner, and are known by name, maker and age.
    pub async fn claims_of(&self, set: &Object) -> Option<Vec<Made>> {
        let resource = self.api.resource("v1", "PersistentVolumeClaim").await.ok()?;
        let created = |object: &Object| object.at("/metadata/creationTimestamp").parse::<jiff::Timestamp>();
        let is_its = |claim: &Object| {
            let (stem, ordinal) = claim.name().rsplit_once('-').unwrap_or_default();
            let mut templates = set.at("/spec/volumeClaimTemplates").items();
            templates.any(|template| stem == format!("{}-{}", template.at("/metadata/name").text(), set.name()))
                && ordinal.parse::<u32>().is_ok()
                && created(claim) >= created(set)
                && claim.managers().all(|manager| Writers::default().of(manager) != Writer::Installer)
        };
        let claims = self.api.list(&resource, set.namespace(), &Default::default()).await.ok()?.objects;
        let collection = Target::of(&format!("/api/v1/namespaces/{}/{}", set.namespace(), resource.plural))?;
        let made = |claim: Object| Made {
            id: claim.id().clone(),
            uid: claim.uid().into(),
            path: collection.path_of(claim.name()),
        };
        Some(claims.into_iter().filter(is_its).map(made).collect())
    }
}
