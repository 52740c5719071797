//! A live copy of the parts of a cluster that it is told to follow. It knows which parts it could not see.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Api, ApiError, Feed, Recording, answer,
    store::Store,
    watch::{Update, run},
};
use crate::{
    evidence::{Resource, sight::Sight},
    host::{Wait, timeouts},
    model::{Object, ObjectId, Objects},
};

/// How many listings are asked for at a time.
const SIDE_BY_SIDE: usize = 8;

/// The watches end with the last clone.
#[derive(Clone)]
pub struct Cache {
    api: Api,
    state: Arc<Mutex<State>>,
    changes: watch::Sender<()>,
}

/// All but the store is keyed as the feeds are.
#[derive(Default)]
struct State {
    store: Store,
    feeds: BTreeMap<ObjectId, Followed>,
    /// All that was ever listed.
    seen: BTreeSet<ObjectId>,
    /// Why the last try to follow a feed failed.
    failures: BTreeMap<ObjectId, ApiError>,
}

struct Followed {
    feed: Feed,
    /// The newest resource version among its objects, once it has been listed.
    version: Option<u64>,
    _watch: AbortOnDropHandle<()>,
}

impl Cache {
    pub fn new(api: Api) -> Self {
        Self { api, state: Arc::default(), changes: watch::Sender::new(()) }
    }

    /// Returns when each feed has been listed. One that the server refuses is tried again by a later call.
    pub async fn follow(&self, feeds: Vec<Feed>) -> Result<(), ApiError> {
        let one = |feed: Feed| async move {
            let (key, mut changes) = (feed.key.clone(), self.changes.subscribe());
            self.start(feed);
            let is_over = |(): &()| self.state.lock().covering(&key).is_none_or(|followed| followed.version.is_some());
            let listing = async { drop(changes.wait_for(is_over).await) };
            tokio::time::timeout(timeouts().request, listing).await.map_err(ApiError::unreachable)?;
            answer(self.state.lock().failures.get(&key).cloned().map_or(Ok(()), Err)).map(drop)
        };
        stream::iter(feeds).map(one).buffer_unordered(SIDE_BY_SIDE).try_collect().await
    }

    fn start(&self, feed: Feed) {
        let mut state = self.state.lock();
        if state.covering(&feed.key).is_some() {
            return;
        }
        let (api, own, shared, changes) =
            (self.api.clone(), feed.clone(), Arc::downgrade(&self.state), self.changes.clone());
        let watch = tokio::spawn(async move {
            let change = |change: Box<dyn FnOnce(&mut State) + '_>| {
                shared.upgrade().into_iter().zip([change]).for_each(|(state, change)| change(&mut state.lock()));
                changes.send_replace(());
            };
            let error = run(&api, &own, |update| change(Box::new(|state| state.update(&own, update)))).await;
            change(Box::new(|state| state.end(&own.key, error)));
        });
        state.failures.remove(&feed.key);
        state.feeds.insert(feed.key.clone(), Followed { feed, version: None, _watch: AbortOnDropHandle::new(watch) });
    }

    pub fn has_listed(&self, key: &ObjectId) -> bool {
        self.state.lock().seen.contains(key)
    }

    /// The parts that have been listed, and those that could not be.
    pub fn sight(&self) -> Sight {
        let state = self.state.lock();
        let failed = state.failures.iter().filter(|(key, error)| !state.seen.contains(key) && !error.is_absent());
        let (refused, failed): (Vec<_>, Vec<_>) = failed.partition(|(_, error)| error.is_forbidden());
        Sight {
            only: Some(state.seen.iter().cloned().collect()),
            refused: refused.into_iter().map(|(key, _)| key.clone()).collect(),
            failed: failed.into_iter().map(|(key, error)| (key.clone(), error.to_string())).collect(),
        }
    }

    pub fn objects(&self) -> Objects {
        self.state.lock().store.all().collect()
    }

    pub fn objects_of(&self, wanted: impl Fn(&Resource) -> bool) -> Objects {
        let state = self.state.lock();
        let feeds = state.feeds.values().filter(|followed| wanted(&followed.feed.resource));
        feeds.flat_map(|followed| state.store.within(&followed.feed.key)).collect()
    }

    pub fn get(&self, id: &ObjectId) -> Option<Object> {
        self.state.lock().store.get(id).cloned()
    }

    pub fn record(&self) -> Recording {
        self.state.lock().store.record()
    }

    /// Resolves at the first change after this call.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut changes = self.changes.subscribe();
        async move { changes.changed().await.unwrap_or_default() }
    }

    /// A wait that wakes whenever the cache changes.
    pub fn wait(&self, limit: Duration) -> Wait {
        Wait::watching(limit, self.changes.subscribe())
    }

    /// Waits until the cache holds these writes, given as the server answered them.
    pub async fn catch_up_with(&self, written: &[Object]) {
        let is_behind = |state: &State, object: &Object| {
            state.covering(object.id()).is_some_and(|followed| followed.version < Some(object.version_number()))
        };
        let lagging =
            |state: &State| written.iter().find(|object| is_behind(state, object)).map(|o| o.id().kind.clone());
        self.until_current(lagging).await;
    }

    /// Waits until it holds all that anyone had written to the chosen kinds before this call. That takes a listing each.
    pub async fn catch_up(&self, wanted: impl Fn(&Resource) -> bool) -> Result<(), ApiError> {
        let feeds: Vec<_> = self.state.lock().feeds.values().map(|followed| followed.feed.clone()).collect();
        let feeds: Vec<_> = feeds.into_iter().filter(|feed| wanted(&feed.resource)).collect();
        let one = |feed: Feed| async move {
            let listing = self.api.list_metadata(&feed.resource, &feed.key.namespace, &feed.params()).await;
            let Ok(listing) = answer(listing)? else { return Ok(()) };
            let newest = listing.objects.iter().map(Object::version_number).max().unwrap_or(0);
            let (at, listed) = (listing.resource_version.parse().unwrap_or(0), Objects::from(listing.objects));
            let is_gone = |object: &Object| !listed.contains(object.id()) && object.version_number() <= at;
            let lagging = |state: &State| {
                let followed = state.feeds.get(&feed.key)?;
                let lags = followed.version < Some(newest) || state.store.within(&feed.key).any(is_gone);
                lags.then(|| feed.resource.kind.clone())
            };
            self.until_current(lagging).await;
            Ok(())
        };
        stream::iter(feeds).map(one).buffer_unordered(SIDE_BY_SIDE).try_collect().await
    }

    /// `lagging` names a kind that is still behind.
    async fn until_current(&self, lagging: impl Fn(&State) -> Option<String>) {
        if !self.wait(timeouts().propagation).until(|| lagging(&self.state.lock()).is_none()).await {
            let state = self.state.lock();
            lagging(&state).inspect(|kind| state.store.note_gap(&format!("the watch on the kind {kind} fell behind")));
        }
    }
}

impl State {
    /// The widest feed that covers an object or another feed.
    fn covering(&self, id: &ObjectId) -> Option<&Followed> {
        let places = [("", ""), (&*id.namespace, ""), (&id.namespace, &id.name)];
        places.iter().find_map(|(namespace, name)| self.feeds.get(&ObjectId::new(&id.group, &id.kind, namespace, name)))
    }

    fn update(&mut self, feed: &Feed, update: Update) {
        let Some(Followed { version, .. }) = self.feeds.get_mut(&feed.key) else { return };
        match update {
            Update::Applied(object) => {
                *version = Some(object.version_number()).max(*version);
                self.store.put(&object.id().clone(), Some(object));
            }
            Update::Deleted(object) => {
                *version = Some(object.version_number()).max(*version);
                self.store.put(object.id(), None);
            }
            Update::Listed(objects) => {
                let (is_first, is_empty) = (version.is_none(), objects.is_empty());
                *version = objects.iter().map(Object::version_number).chain(*version).max().or(Some(0));
                // Whatever differs may have gone through states that nobody saw.
                if self.store.replace(&feed.key, objects) && !is_first {
                    self.store.note_gap(&format!("the watch on {} expired, and missed changes", feed.resource.plural));
                }
                self.seen.insert(feed.key.clone());
                let is_kept = feed.is_wanted_empty || !is_empty || !is_first;
                self.feeds.retain(|key, _| if *key == feed.key { is_kept } else { !feed.key.covers(key) });
            }
        }
    }

    fn end(&mut self, key: &ObjectId, error: ApiError) {
        if self.feeds.remove(key).is_some_and(|followed| followed.version.is_some()) {
            self.store.replace(key, Vec::new());
        }
        self.failures.insert(key.clone(), error);
    }
}

#[cfg(test)]
mod tests;
