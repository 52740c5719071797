//! A copy of some kinds of a cluster's objects, kept current by watches, for the harness's own controllers.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{StreamExt, future::try_join_all};
use serde_json::Value;
use tokio::{
    sync::{Mutex, watch},
    task::JoinSet,
};

use super::{Api, ApiError, WatchEvent};
use crate::{
    evidence::install::Resource,
    model::{Object, ObjectId, Objects},
};

const RETRY: Duration = Duration::from_millis(100);
/// A custom kind whose conversion webhook is down cannot be listed, which must hold nothing else up.
const CUSTOM_DEADLINE: Duration = Duration::from_secs(10);

/// A kind to mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// A kind that a CRD defines is mirrored while that exists, which takes [`DEFINITIONS`] among the kinds.
    pub custom: bool,
    /// A field selector.
    pub only: &'static str,
}

/// Their schemas are most of a stack's bytes, so only those with a conversion webhook come with a `spec`.
pub const DEFINITIONS: Kind =
    Kind::built_in("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions");
const RBAC: &str = "rbac.authorization.k8s.io";
pub const ROLES: [Kind; 2] =
    [Kind::built_in(RBAC, "Role", "roles"), Kind::built_in(RBAC, "ClusterRole", "clusterroles")];
pub const BINDINGS: [Kind; 2] = [
    Kind::built_in(RBAC, "RoleBinding", "rolebindings"),
    Kind::built_in(RBAC, "ClusterRoleBinding", "clusterrolebindings"),
];

impl Kind {
    /// One that every supported server has in `v1`.
    pub const fn built_in(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { group, kind, plural, custom: false, only: "" }
    }

    pub const fn custom(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { custom: true, ..Self::built_in(group, kind, plural) }
    }

    /// The id of the CRD that defines it.
    pub fn definition(self) -> ObjectId {
        ObjectId::new(DEFINITIONS.group, DEFINITIONS.kind, "", &format!("{}.{}", self.plural, self.group))
    }

    pub fn resource(self, version: &str) -> Resource {
        let Self { group, kind, plural, .. } = self;
        let (namespaced, verbs) = (false, Vec::new());
        Resource {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            verbs,
        }
    }
}

/// The watches end when this is dropped.
pub struct Mirror {
    shared: Arc<Shared>,
    _watches: JoinSet<()>,
}

struct Shared {
    api: Api,
    kinds: Vec<Kind>,
    /// One for each kind.
    shelves: watch::Sender<Vec<Shelf>>,
    /// By the UID of a CRD: a generation, and its conversion settings.
    conversions: Mutex<BTreeMap<String, (Option<i64>, Value)>>,
}

#[derive(Clone, Default)]
struct Shelf {
    /// Listings and events race each other; whatever is not newer than this is old news.
    version: u64,
    objects: BTreeMap<ObjectId, Object>,
}

impl Mirror {
    pub fn start(api: &Api, kinds: Vec<Kind>) -> Self {
        let shelves = watch::Sender::new(vec![Shelf::default(); kinds.len()]);
        let shared = Arc::new(Shared { api: api.clone(), kinds, shelves, conversions: Mutex::default() });
        let watches = (0..shared.kinds.len()).map(|index| shared.clone().follow(index)).collect();
        Self { shared, _watches: watches }
    }

    pub fn objects(&self) -> Objects {
        self.shared.shelves.borrow().iter().flat_map(|shelf| shelf.objects.values()).collect()
    }

    /// Resolves at the first change after this call.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut shelves = self.shared.shelves.subscribe();
        async move { shelves.changed().await.unwrap_or_default() }
    }

    /// Catches up, for the chosen kinds, with everything that was written before this call.
    pub async fn refresh(&self, wanted: impl Fn(&Kind) -> bool) -> Result<(), ApiError> {
        let Shared { api, kinds, shelves, .. } = &*self.shared;
        let lags = |index: usize| !api.is_current(&kinds[index].resource("v1"), shelves.borrow()[index].version);
        let kinds = kinds.iter().enumerate().filter(|(index, kind)| wanted(kind) && lags(*index));
        let (custom, built_in): (Vec<_>, Vec<_>) = kinds.partition(|(_, kind)| kind.custom);
        try_join_all(built_in.into_iter().map(|(index, _)| self.shared.list(index))).await?;
        let custom = futures::future::join_all(custom.into_iter().map(|(index, _)| self.shared.list(index)));
        let _ = tokio::time::timeout(CUSTOM_DEADLINE, custom).await;
        Ok(())
    }
}

impl Shared {
    async fn follow(self: Arc<Self>, index: usize) {
        let kind = self.kinds[index];
        loop {
            if let Err(error) = self.list_and_watch(index).await {
                tracing::debug!(%error, kind.kind, "the mirror's watch broke");
            }
            tokio::time::sleep(RETRY).await;
            let _ = self.shelves.subscribe().wait_for(|shelves| is_defined(kind, shelves)).await;
        }
    }

    async fn list_and_watch(&self, index: usize) -> Result<(), ApiError> {
        let kind = self.kinds[index];
        let Some((resource, from)) = self.list(index).await? else { return Ok(()) };
        let mut events = match kind {
            DEFINITIONS => self.api.watch_briefly(&resource, &from).await?,
            _ => self.api.watch(&resource, "", &[("fieldSelector", kind.only)], &from).await?,
        };
        while let Some(event) = events.next().await {
            let (WatchEvent::Put(seen) | WatchEvent::Deleted(seen)) = event.as_ref().map_err(Clone::clone)?;
            let kept = match event {
                Ok(WatchEvent::Put(_)) => Some(self.distil(index, &resource, seen).await?),
                _ => None,
            };
            self.update(index, seen.resource_version(), |objects| {
                objects.remove(seen.id());
                objects.extend(kept.map(|object| (seen.id().clone(), object)));
                true
            });
        }
        Ok(())
    }

    /// Returns what to watch and from where, unless the kind is not defined.
    async fn list(&self, index: usize) -> Result<Option<(Resource, String)>, ApiError> {
        let kind = self.kinds[index];
        if !is_defined(kind, &self.shelves.borrow()) {
            self.shelves.send_if_modified(|shelves| !std::mem::take(&mut shelves[index].objects).is_empty());
            return Ok(None);
        }
        let group = if kind.custom { self.api.fetch(&format!("/apis/{}", kind.group)).await? } else { Value::Null };
        let resource = kind.resource(group["preferredVersion"]["version"].as_str().unwrap_or("v1"));
        let listing = match kind {
            DEFINITIONS => self.api.list_briefly(&resource, "", &[]).await?,
            _ => self.api.list(&resource, "", &[("fieldSelector", kind.only)]).await?,
        };
        let mut listed = BTreeMap::new();
        for object in &listing.objects {
            listed.insert(object.id().clone(), self.distil(index, &resource, object).await?);
        }
        self.update(index, &listing.resource_version, |objects| {
            let same = objects.values().map(Object::resource_version).eq(listed.values().map(Object::resource_version));
            *objects = listed;
            !same
        });
        Ok(Some((resource, listing.resource_version)))
    }

    fn update(&self, index: usize, version: &str, change: impl FnOnce(&mut BTreeMap<ObjectId, Object>) -> bool) {
        self.shelves.send_if_modified(|shelves| {
            let shelf = &mut shelves[index];
            let version = version.parse().unwrap_or(shelf.version + 1);
            let is_news = version > shelf.version;
            shelf.version = shelf.version.max(version);
            is_news && change(&mut shelf.objects)
        });
    }

    /// The object as it is kept: without its bookkeeping, and for a CRD with its conversion settings.
    async fn distil(&self, index: usize, resource: &Resource, seen: &Object) -> Result<Object, ApiError> {
        let known = self.shelves.borrow()[index].objects.get(seen.id()).cloned().filter(|old| old.uid() == seen.uid());
        if let Some(known) = known.as_ref().filter(|known| known.resource_version() == seen.resource_version()) {
            return Ok(known.clone());
        }
        let is_converted = self.kinds[index] == DEFINITIONS && may_convert(seen);
        let spec = if is_converted { self.conversion_of(resource, seen).await? } else { None };
        Ok(seen.edited(|json| {
            json["metadata"]["managedFields"].take();
            if let Some(applied) =
                json.pointer_mut("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration")
            {
                applied.take();
            }
            if let Some(spec) = spec {
                json["spec"] = spec;
            }
        }))
    }

    /// What a CRD's `spec` says of conversion. It is fetched once for each generation, whoever asks first.
    async fn conversion_of(&self, resource: &Resource, seen: &Object) -> Result<Option<Value>, ApiError> {
        let generation = |object: &Object| object.at("/metadata/generation").int();
        let mut conversions = self.conversions.lock().await;
        if conversions.get(seen.uid()).is_none_or(|(known, _)| *known < generation(seen)) {
            let Some(whole) = self.api.get(resource, "", seen.name()).await? else { return Ok(None) };
            let wanted = whole.at("/spec").entries().filter(|(key, _)| ["group", "names", "conversion"].contains(key));
            let spec = wanted.map(|(key, field)| (key, field.value.clone())).collect();
            conversions.insert(seen.uid().to_owned(), (generation(&whole), spec));
        }
        Ok(conversions.get(seen.uid()).map(|(_, spec)| spec.clone()))
    }
}

fn is_defined(kind: Kind, shelves: &[Shelf]) -> bool {
    let definition = kind.definition();
    !kind.custom || shelves.iter().any(|shelf| shelf.objects.contains_key(&definition))
}

/// Whether a CRD's metadata leaves open that it has a conversion webhook. Old servers track no fields.
fn may_convert(definition: &Object) -> bool {
    let managed = definition.at("/metadata/managedFields");
    let mut keys = managed.items().flat_map(|entry| entry.at("/fieldsV1/f:spec/f:conversion").entries());
    !managed.exists() || keys.any(|(key, _)| key.starts_with("f:webhook"))
}
