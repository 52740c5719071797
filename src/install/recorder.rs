//! A live copy of the cluster, kept by watches, and a log of the changes to it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::{sync::watch, task::JoinSet};

use crate::{
    cluster::{Api, ApiError, Listing, WatchEvent},
    evidence::install::Resource,
    model::{Object, ObjectId, Objects},
};

/// How long a watch may lag behind a listing before its log counts as incomplete.
const MOST_LAG: Duration = Duration::from_secs(30);

/// One change: a creation has no `before`, and a deletion no `after`.
#[derive(Clone, Debug)]
pub struct Transition {
    pub before: Option<Object>,
    pub after: Option<Object>,
}

#[derive(Debug, Default)]
pub struct Log {
    pub transitions: Vec<Transition>,
    /// Why some may be missing.
    pub gap: Option<String>,
}

type Key = (String, String);

fn key(resource: &Resource) -> Key {
    (resource.group.clone(), resource.kind.clone())
}

#[derive(Default)]
struct State {
    kinds: HashMap<Key, (Resource, BTreeMap<ObjectId, Object>)>,
    /// The newest version that was seen of each kind.
    seen: HashMap<Key, u64>,
    log: Option<Log>,
}

#[derive(Clone)]
struct Shared {
    api: Api,
    state: Arc<Mutex<State>>,
    tick: watch::Sender<()>,
}

/// The watches end when this is dropped.
pub struct Recorder {
    shared: Shared,
    tasks: Mutex<JoinSet<()>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn number(version: &str) -> u64 {
    version.parse().unwrap_or_default()
}

impl Recorder {
    pub fn new(api: Api) -> Self {
        let shared = Shared { api, state: Arc::default(), tick: watch::Sender::new(()) };
        Self { shared, tasks: Mutex::default() }
    }

    /// Starts to follow those of these kinds that are new. One that cannot be listed yet is left for a later call.
    pub async fn follow(&self, resources: Vec<Resource>) -> Result<(), ApiError> {
        let mut new = BTreeMap::new();
        for resource in resources.into_iter().filter(|resource| resource.verbs.iter().any(|verb| verb == "watch")) {
            if !lock(&self.shared.state).kinds.contains_key(&key(&resource)) {
                new.entry(key(&resource)).or_insert(resource);
            }
        }
        let start = |resource: Resource| async move {
            match self.shared.api.list(&resource, "", &[]).await {
                Ok(listing) => {
                    let from = self.shared.relist(&resource, listing, false);
                    lock(&self.tasks).spawn(self.shared.clone().keep_up(resource, from));
                    Ok(())
                }
                Err(error @ ApiError::Unreachable(_)) => Err(error),
                Err(_) => Ok(()),
            }
        };
        stream::iter(new.into_values()).map(start).buffer_unordered(8).try_collect().await
    }

    pub fn objects(&self) -> Objects {
        let state = lock(&self.shared.state);
        let kinds: BTreeMap<_, _> = state.kinds.iter().collect();
        kinds.values().flat_map(|(_, objects)| objects.values()).collect()
    }

    pub fn get(&self, id: &ObjectId) -> Option<Object> {
        lock(&self.shared.state).kinds.get(&(id.group.clone(), id.kind.clone()))?.1.get(id).cloned()
    }

    /// Marked whenever anything changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.tick.subscribe()
    }

    /// Waits until `done` holds, and tells whether it did in time.
    pub async fn until(&self, limit: Duration, done: impl Fn() -> bool) -> bool {
        tokio::time::timeout(limit, self.changes().wait_for(|()| done())).await.is_ok()
    }

    /// Waits until the copy holds every write that the server had taken when this was called, of
    /// the kinds that `wanted` picks. Where the harness alone writes the stack, only its own writes count.
    pub async fn catch_up(&self, wanted: impl Fn(&Resource) -> bool) -> Result<(), ApiError> {
        let followed: Vec<_> = lock(&self.shared.state).kinds.values().map(|(resource, _)| resource.clone()).collect();
        let seen = |resource: &Resource| lock(&self.shared.state).seen.get(&key(resource)).copied().unwrap_or(0);
        let lags = |resource: &Resource| !self.shared.api.is_current(resource, seen(resource));
        let followed: Vec<_> = followed.into_iter().filter(|resource| wanted(resource) && lags(resource)).collect();
        let one = |resource: Resource| async move {
            let listing = match self.shared.api.list_briefly(&resource).await {
                Err(error @ ApiError::Unreachable(_)) => return Err(error),
                Err(_) => return Ok(()),
                Ok(listing) => listing,
            };
            let newest = listing.objects.iter().map(|object| number(object.resource_version())).max().unwrap_or(0);
            let listed: Objects = listing.objects.into();
            let is_stale = |object: &Object| {
                !listed.contains(object.id()) && number(object.resource_version()) <= number(&listing.resource_version)
            };
            let caught_up = || {
                let state = lock(&self.shared.state);
                let Some((_, objects)) = state.kinds.get(&key(&resource)) else { return true };
                state.seen.get(&key(&resource)).is_some_and(|&seen| seen >= newest) && !objects.values().any(is_stale)
            };
            if !self.until(MOST_LAG, caught_up).await {
                self.shared.note_gap(format!("the watch on {} fell behind", resource.plural));
            }
            Ok(())
        };
        stream::iter(followed).map(one).buffer_unordered(8).try_collect().await
    }

    /// Starts to log changes, unless that is being done. Returns where the log stands.
    pub fn mark(&self) -> usize {
        lock(&self.shared.state).log.get_or_insert_default().transitions.len()
    }

    pub fn since(&self, mark: usize) -> Vec<Transition> {
        lock(&self.shared.state).log.iter().flat_map(|log| log.transitions.iter().skip(mark)).cloned().collect()
    }

    /// Ends the log.
    pub fn take_log(&self) -> Log {
        lock(&self.shared.state).log.take().unwrap_or_default()
    }
}

impl Shared {
    async fn keep_up(self, resource: Resource, mut from: String) {
        loop {
            let Err(error) = self.watch(&resource, &mut from).await else { continue };
            if error.code() == Some(410) || error.is_absent() {
                match self.api.list(&resource, "", &[]).await {
                    Ok(listing) => from = self.relist(&resource, listing, true),
                    Err(error) if error.is_absent() => break,
                    Err(_) => {}
                }
            }
            // The server is in trouble, and sends no event when that ends.
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        self.relist(&resource, Listing { objects: Vec::new(), resource_version: from }, false);
        lock(&self.state).kinds.remove(&key(&resource));
        self.tick.send_replace(());
    }

    async fn watch(&self, resource: &Resource, from: &mut String) -> Result<(), ApiError> {
        let mut events = self.api.watch(resource, "", &[], from).await?;
        while let Some(event) = events.try_next().await? {
            let (object, exists) = match event {
                WatchEvent::Put(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
            };
            object.resource_version().clone_into(from);
            let mut state = lock(&self.state);
            state.seen.insert(key(resource), number(from));
            state.put(resource, object.id().clone(), exists.then_some(object));
            drop(state);
            self.tick.send_replace(());
        }
        Ok(())
    }

    /// Makes the copy of one kind equal to a listing. If the watch `expired`, whatever differs may
    /// have gone through states that nobody saw.
    fn relist(&self, resource: &Resource, listing: Listing, expired: bool) -> String {
        let listed: Objects = listing.objects.into();
        let mut state = lock(&self.state);
        let known = state.kinds.entry(key(resource)).or_insert_with(|| (resource.clone(), BTreeMap::new())).1.clone();
        let is_new =
            |object: &&Object| known.get(object.id()).is_none_or(|o| o.resource_version() != object.resource_version());
        let gone = known.keys().filter(|id| !listed.contains(id)).map(|id| (id.clone(), None));
        let differences: Vec<_> =
            listed.iter().filter(is_new).map(|o| (o.id().clone(), Some(o.clone()))).chain(gone).collect();
        let missed = expired && !differences.is_empty();
        differences.into_iter().for_each(|(id, object)| state.put(resource, id, object));
        state.seen.insert(key(resource), number(&listing.resource_version));
        drop(state);
        if missed {
            self.note_gap(format!("the watch on {} expired, and missed changes", resource.plural));
        }
        self.tick.send_replace(());
        listing.resource_version
    }

    fn note_gap(&self, reason: String) {
        if let Some(log) = &mut lock(&self.state).log {
            log.gap.get_or_insert(reason);
        }
    }
}

impl State {
    fn put(&mut self, resource: &Resource, id: ObjectId, after: Option<Object>) {
        let Some((_, objects)) = self.kinds.get_mut(&key(resource)) else { return };
        let before = match &after {
            Some(object) => objects.insert(id, object.clone()),
            None => objects.remove(&id),
        };
        if let Some(log) = &mut self.log {
            log.transitions.push(Transition { before, after });
        }
    }
}

#[cfg(test)]
mod tests;
