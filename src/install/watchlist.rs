//! Which parts of a cluster are followed: all of one that the harness started, and of the user's only where the stack is.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::{
    client::{Api, ApiError, Feed, answer},
    cluster::Cluster,
    evidence::Resource,
    model::{ObjectId, Objects, rbac, webhook::Webhook},
    provider::Guard,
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

pub struct Watchlist<'a> {
    cluster: &'a Cluster,
    api: Api,
    /// Whether anything but manifests and charts is written to the cluster, so that any kind may appear.
    open_ended: bool,
    /// On a cluster of the user's, the namespaces that are followed.
    namespaces: Mutex<BTreeSet<String>>,
}

impl<'a> Watchlist<'a> {
    pub fn new(cluster: &'a Cluster, api: Api, open_ended: bool) -> Self {
        Self { cluster, api, open_ended, namespaces: Mutex::default() }
    }

    /// Follows what has appeared, and catches up with all that was written.
    pub async fn refresh(&self) -> Result<(), ApiError> {
        if !self.open_ended {
            return Ok(());
        }
        // The CRDs come first, as they tell in which version the other kinds are stored.
        self.cluster.cache().catch_up(|_| true).await?;
        self.follow(&Objects::default()).await?;
        if self.cluster.guard().is_none() {
            return Ok(());
        }
        // In the stack's namespaces, any other kind is followed if it has objects.
        let (served, namespaces) = (self.as_stored(self.api.resources().await?).await?, self.namespaces.lock().clone());
        self.start(within(&served, &namespaces).map(|feed| Feed { is_wanted_empty: false, ..feed })).await
    }

    async fn start(&self, feeds: impl IntoIterator<Item = Feed>) -> Result<(), ApiError> {
        self.cluster.cache().follow(feeds.into_iter().filter(|feed| feed.resource.can("watch")).collect()).await
    }

    /// Has the cache follow the kinds of these objects.
    pub async fn follow(&self, objects: &Objects) -> Result<(), ApiError> {
        if let Some(guard) = self.cluster.guard() {
            return self.follow_as_guest(guard, objects).await;
        }
        let mut resources = self.usual_kinds().await?;
        let mut others = if self.open_ended { self.api.resources().await? } else { Vec::new() };
        others.extend(self.kinds_of(objects).await?);
        resources.extend(self.as_stored(others).await?);
        self.start(resources.into_iter().map(Feed::whole)).await
    }

    /// A kind is listed across the cluster only if it has no namespaces and the stack has objects of it.
    async fn follow_as_guest(&self, guard: &Guard, objects: &Objects) -> Result<(), ApiError> {
        let places = guard.places();
        let served = if places.is_empty() { Vec::new() } else { self.api.resources().await? };
        let is_written = |resource: &Resource| {
            places.iter().any(|(_, version, plural)| *version == resource.api_version() && *plural == resource.plural)
        };
        let mut used = self.kinds_of(objects).await?;
        used.extend(served.into_iter().filter(is_written));
        let namespaces = {
            let homes = objects.iter().map(|o| if o.is("Namespace") { o.name() } else { o.namespace() }.to_owned());
            let backends = Webhook::all(objects).filter_map(|hook| Some(hook.service()?.0.namespace));
            let mut namespaces = self.namespaces.lock();
            namespaces.extend(homes.chain(backends).chain(places.into_iter().map(|(namespace, ..)| namespace)));
            namespaces.remove("");
            namespaces.clone()
        };

        let usual = self.usual_kinds().await?;
        let roles = rbac::bindings(objects).filter(|binding| binding.at("/roleRef/kind").text() == "ClusterRole");
        let roles = roles.map(|binding| ("ClusterRole", binding.at("/roleRef/name").text().to_owned()));
        let custom = used.iter().filter(|resource| !resource.id("", "").is_built_in());
        let definitions = custom.map(|kind| ("CustomResourceDefinition", format!("{}.{}", kind.plural, kind.group)));
        let named = namespaces.iter().map(|name| ("Namespace", name.clone())).chain(roles).chain(definitions);
        let feed = |(kind, name): (&str, String)| {
            let is_listed = kind != "Namespace" && used.iter().any(|resource| resource.kind == kind);
            Some(Feed::new(usual.iter().find(|resource| resource.kind == kind && !is_listed)?.clone(), "", &name))
        };
        let mut feeds: Vec<_> = named.filter_map(feed).collect();

        let (namespaced, global): (Vec<_>, Vec<_>) = used.into_iter().partition(|resource| resource.namespaced);
        let is_built_in = |resource: &Resource| resource.id("", "").is_built_in();
        let (built_in, custom): (Vec<_>, Vec<_>) = global.into_iter().partition(is_built_in);
        feeds.extend(built_in.into_iter().filter(|resource| resource.kind != "Namespace").map(Feed::whole));
        // The definitions come first, as they tell in which version the others are stored.
        self.start(feeds).await?;
        let namespaced = [usual, self.as_stored(namespaced).await?].concat();
        let global = self.as_stored(custom).await?.into_iter().map(Feed::whole);
        self.start(within(&namespaced, &namespaces).chain(global)).await
    }

    async fn usual_kinds(&self) -> Result<Vec<Resource>, ApiError> {
        let mut resources = Vec::new();
        for (api_version, kinds) in ALWAYS_FOLLOWED {
            for kind in kinds {
                resources.extend(answer(self.api.resource(api_version, kind).await)?);
            }
        }
        Ok(resources)
    }

    async fn kinds_of(&self, objects: &Objects) -> Result<Vec<Resource>, ApiError> {
        let used: BTreeSet<_> =
            objects.iter().map(|object| (object.api_version(), object.id().kind.as_str())).collect();
        let mut resources = Vec::new();
        for (api_version, kind) in used {
            resources.extend(answer(self.api.resource(api_version, kind).await)?);
        }
        Ok(resources)
    }

    /// The same kinds in the groups and versions that need no conversion.
    async fn as_stored(&self, resources: Vec<Resource>) -> Result<Vec<Resource>, ApiError> {
        let mut stored_kinds = Vec::new();
        // That group only shows objects of another a second time.
        for resource in resources.into_iter().filter(|resource| resource.group != "events.k8s.io") {
            let group = resource.id("", "").group;
            let definition = self.cluster.cache().get(&ObjectId::crd(&resource.plural, &resource.group));
            let stored = definition.and_then(|crd| crd.served_versions().first().map(|version| (*version).to_owned()));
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

/// Each of the kinds that has namespaces, in each of these.
fn within(resources: &[Resource], namespaces: &BTreeSet<String>) -> impl Iterator<Item = Feed> {
    let resources = resources.iter().filter(|resource| resource.namespaced);
    resources.flat_map(move |resource| namespaces.iter().map(|namespace| Feed::new(resource.clone(), namespace, "")))
}
