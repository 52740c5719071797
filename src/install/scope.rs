//! Which parts of a cluster are followed: all of one that the harness started, and of the user's only where the stack is.

use std::collections::BTreeSet;

use super::{InstallError, Site, error::answer, feed::Feed};
use crate::{
    cluster::Guard,
    evidence::install::Resource,
    model::{ObjectId, Objects, hook::Hook, rbac},
};

/// What settling and the checks look at, whatever the stack holds.
const ALWAYS_FOLLOWED: [(&str, &[&str]); 7] = [
    ("v1", &["Namespace", "Pod", "Event", "Service", "ServiceAccount", "Secret", "ConfigMap"]),
    ("apps/v1", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"]),
    ("batch/v1", &["Job"]),
    ("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]),
    ("admissionregistration.k8s.io/v1", &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
    ("apiregistration.k8s.io/v1", &["APIService"]),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
];

impl Site<'_> {
    /// Has the recorder follow the kinds of these objects.
    pub(super) async fn follow(&self, objects: &Objects) -> Result<(), InstallError> {
        if let Some(guard) = self.cluster.guard() {
            return self.follow_as_guest(guard, objects).await;
        }
        let mut resources = self.usual_kinds().await?;
        let mut others = if self.ledger().follows_all { self.api.resources().await? } else { Vec::new() };
        others.extend(self.kinds_of(objects).await?);
        resources.extend(self.as_stored(others).await?);
        Ok(self.recorder.follow(resources.into_iter().map(Feed::whole).collect()).await?)
    }

    /// A kind is listed across the cluster only if it has no namespaces and the stack has objects of it.
    async fn follow_as_guest(&self, guard: &Guard, objects: &Objects) -> Result<(), InstallError> {
        let places = guard.places();
        let served = if places.is_empty() { Vec::new() } else { self.api.resources().await? };
        let is_written = |resource: &Resource| {
            places.iter().any(|(_, version, plural)| *version == resource.api_version() && *plural == resource.plural)
        };
        let mut used = self.kinds_of(objects).await?;
        used.extend(served.into_iter().filter(is_written));
        let namespaces = {
            let homes = objects.iter().map(|o| if o.is("Namespace") { o.name() } else { o.namespace() }.to_owned());
            let backends = Hook::all(objects).filter_map(|hook| Some(hook.service()?.0.namespace));
            let mut ledger = self.ledger();
            ledger.namespaces.extend(homes.chain(backends).chain(places.into_iter().map(|(namespace, ..)| namespace)));
            ledger.namespaces.remove("");
            ledger.namespaces.clone()
        };

        let usual = self.usual_kinds().await?;
        let roles = rbac::bindings(objects).filter(|binding| binding.at("/roleRef/kind").text() == "ClusterRole");
        let roles = roles.map(|binding| ("ClusterRole", binding.at("/roleRef/name").text().to_owned()));
        let custom = used.iter().filter(|resource| !resource.id("", "").is_built_in());
        let definitions = custom.map(|kind| ("CustomResourceDefinition", format!("{}.{}", kind.plural, kind.group)));
        let named = namespaces.iter().map(|name| ("Namespace", name.clone())).chain(roles).chain(definitions);
        let feed = |(kind, name): (&str, String)| {
            let is_listed = kind != "Namespace" && used.iter().any(|resource| resource.kind == kind);
            Some(Feed::one(usual.iter().find(|resource| resource.kind == kind && !is_listed)?.clone(), name))
        };
        let mut feeds: Vec<_> = named.filter_map(feed).collect();

        let (namespaced, global): (Vec<_>, Vec<_>) = used.into_iter().partition(|resource| resource.namespaced);
        let is_built_in = |resource: &Resource| resource.id("", "").is_built_in();
        let (built_in, custom): (Vec<_>, Vec<_>) = global.into_iter().partition(is_built_in);
        feeds.extend(built_in.into_iter().filter(|resource| resource.kind != "Namespace").map(Feed::whole));
        // The definitions come first, as they tell in which version the others are stored.
        self.recorder.follow(feeds).await?;
        let namespaced = [usual, self.as_stored(namespaced).await?].concat();
        let global = self.as_stored(custom).await?.into_iter().map(Feed::whole);
        Ok(self.recorder.follow(Feed::within(&namespaced, &namespaces).chain(global).collect()).await?)
    }

    /// Looks for objects of any other kind in the stack's namespaces, and follows the kinds that have some.
    pub(super) async fn look_around(&self) -> Result<(), InstallError> {
        let namespaces = self.ledger().namespaces.clone();
        let served = self.as_stored(self.api.resources().await?).await?;
        Ok(self.recorder.follow(Feed::within(&served, &namespaces).map(Feed::if_any).collect()).await?)
    }

    async fn usual_kinds(&self) -> Result<Vec<Resource>, InstallError> {
        let mut resources = Vec::new();
        for (api_version, kinds) in ALWAYS_FOLLOWED {
            for kind in kinds {
                resources.extend(answer(self.api.resource(api_version, kind).await)?);
            }
        }
        Ok(resources)
    }

    async fn kinds_of(&self, objects: &Objects) -> Result<Vec<Resource>, InstallError> {
        let used: BTreeSet<_> =
            objects.iter().map(|object| (object.api_version(), object.id().kind.as_str())).collect();
        let mut resources = Vec::new();
        for (api_version, kind) in used {
            resources.extend(answer(self.api.resource(api_version, kind).await)?);
        }
        Ok(resources)
    }

    /// The same kinds in the groups and versions that need no conversion.
    async fn as_stored(&self, resources: Vec<Resource>) -> Result<Vec<Resource>, InstallError> {
        let mut stored_kinds = Vec::new();
        // That group only shows objects of another a second time.
        for resource in resources.into_iter().filter(|resource| resource.group != "events.k8s.io") {
            let group = resource.id("", "").group;
            let name = format!("{}.{}", resource.plural, resource.group);
            let definition =
                self.recorder.get(&ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name));
            let stored = definition.and_then(|crd| {
                let stored = crd.storage_version()?;
                (stored.get("served").bool() == Some(true)).then(|| stored.get("name").text().to_owned())
            });
            if group == resource.group && stored.is_none() {
                stored_kinds.push(resource);
            } else {
                let api_version = format!("{group}/{}", stored.unwrap_or(resource.version));
                stored_kinds.extend(answer(self.api.resource(&api_version, &resource.kind).await)?);
            }
        }
        Ok(stored_kinds)
    }
}
