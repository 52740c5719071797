//! A live copy of the cluster, kept by watches, and a log of the changes to it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::{sync::watch, task::JoinSet};

use super::feed::Feed;
use crate::{
    cluster::{Api, ApiError, Listing, WatchEvent},
    evidence::{install::Resource, sight::Sight},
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

/// All is keyed as the feeds are.
#[derive(Default)]
struct State {
    kinds: HashMap<ObjectId, (Feed, BTreeMap<ObjectId, Object>)>,
    /// The newest version that was seen of each that was ever listed.
    seen: HashMap<ObjectId, u64>,
    /// What this user may not list.
    refused: BTreeSet<ObjectId>,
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

    /// Starts those of the feeds that are new. One that cannot be listed yet is left for a later call.
    pub async fn follow(&self, feeds: Vec<Feed>) -> Result<(), ApiError> {
        let mut new = BTreeMap::new();
        for feed in feeds.into_iter().filter(|feed| feed.resource.verbs.iter().any(|verb| verb == "watch")) {
            if !self.follows(&feed.key) {
                new.entry(feed.key.clone()).or_insert(feed);
            }
        }
        let start = |feed: Feed| async move {
            match feed.list(&self.shared.api, false).await {
                Ok(listing) if listing.objects.is_empty() && !feed.is_wanted_empty => {
                    lock(&self.shared.state).seen.insert(feed.key, number(&listing.resource_version));
                }
                Ok(listing) => {
                    let from = self.shared.relist(&feed, listing, false);
                    lock(&self.tasks).spawn(self.shared.clone().keep_up(feed, from));
                }
                Err(error @ ApiError::Unreachable(_)) => return Err(error),
                Err(error) if error.is_forbidden() => _ = lock(&self.shared.state).refused.insert(feed.key),
                // The kind's own conversion webhook is down, which is a finding.
                Err(_) => {}
            }
            Ok(())
        };
        stream::iter(new.into_values()).map(start).buffer_unordered(8).try_collect().await
    }

    /// Whether a change to this object would be seen.
    pub fn follows(&self, id: &ObjectId) -> bool {
        let state = lock(&self.shared.state);
        Feed::keys_for(id).iter().any(|key| state.kinds.contains_key(key))
    }

    pub fn sight(&self) -> Sight {
        let state = lock(&self.shared.state);
        let seen: BTreeSet<_> = state.seen.keys().cloned().collect();
        Sight { refused: state.refused.difference(&seen).cloned().collect(), only: Some(seen.into_iter().collect()) }
    }

    pub fn objects(&self) -> Objects {
        let state = lock(&self.shared.state);
        let kinds: BTreeMap<_, _> = state.kinds.iter().collect();
        kinds.values().flat_map(|(_, objects)| objects.values()).collect()
    }

    pub fn get(&self, id: &ObjectId) -> Option<Object> {
        let state = lock(&self.shared.state);
        Feed::keys_for(id).iter().find_map(|key| state.kinds.get(key))?.1.get(id).cloned()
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
        let followed: Vec<_> = lock(&self.shared.state).kinds.values().map(|(feed, _)| feed.clone()).collect();
        let seen = |feed: &Feed| lock(&self.shared.state).seen.get(&feed.key).copied().unwrap_or(0);
        let lags = |feed: &Feed| !self.shared.api.is_current(&feed.resource, seen(feed));
        let followed: Vec<_> = followed.into_iter().filter(|feed| wanted(&feed.resource) && lags(feed)).collect();
        let one = |feed: Feed| async move {
            let listing = match feed.list(&self.shared.api, true).await {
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
                let Some((_, objects)) = state.kinds.get(&feed.key) else { return true };
                state.seen.get(&feed.key).is_some_and(|&seen| seen >= newest) && !objects.values().any(is_stale)
            };
            if !self.until(MOST_LAG, caught_up).await {
                self.shared.note_gap(format!("the watch on {} fell behind", feed.resource.plural));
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
    async fn keep_up(self, feed: Feed, mut from: String) {
        loop {
            let Err(error) = self.watch(&feed, &mut from).await else { continue };
            // The server is in trouble, or lets this user list and not watch. It sends no event when that ends.
            let pause = Duration::from_millis(if error.is_forbidden() { 1000 } else { 100 });
            if error.code() == Some(410) || error.is_absent() || error.is_forbidden() {
                match feed.list(&self.api, false).await {
                    Ok(listing) => from = self.relist(&feed, listing, true),
                    Err(error) if error.is_absent() => break,
                    Err(_) => {}
                }
            }
            tokio::time::sleep(pause).await;
        }
        self.relist(&feed, Listing { objects: Vec::new(), resource_version: from }, false);
        lock(&self.state).kinds.remove(&feed.key);
        self.tick.send_replace(());
    }

    async fn watch(&self, feed: &Feed, from: &mut String) -> Result<(), ApiError> {
        let mut events = feed.watch(&self.api, from).await?;
        while let Some(event) = events.try_next().await? {
            let (object, exists) = match event {
                WatchEvent::Put(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
            };
            object.resource_version().clone_into(from);
            let mut state = lock(&self.state);
            state.seen.insert(feed.key.clone(), number(from));
            state.put(feed, object.id().clone(), exists.then_some(object));
            drop(state);
            self.tick.send_replace(());
        }
        Ok(())
    }

    /// Makes the copy of one kind equal to a listing. If the watch `expired`, whatever differs may
    /// have gone through states that nobody saw.
    fn relist(&self, feed: &Feed, listing: Listing, expired: bool) -> String {
        let listed: Objects = listing.objects.into();
        let mut state = lock(&self.state);
        // A feed of a whole kind takes over from those of single objects.
        let is_part = |key: &ObjectId| *key != feed.key && Feed::keys_for(key).contains(&feed.key);
        let parts: Vec<_> = state.kinds.extract_if(|key, _| is_part(key)).flat_map(|(_, (_, part))| part).collect();
        let new = || (feed.clone(), parts.into_iter().collect());
        let known = state.kinds.entry(feed.key.clone()).or_insert_with(new).1.clone();
        let is_new =
            |object: &&Object| known.get(object.id()).is_none_or(|o| o.resource_version() != object.resource_version());
        let gone = known.keys().filter(|id| !listed.contains(id)).map(|id| (id.clone(), None));
        let differences: Vec<_> =
            listed.iter().filter(is_new).map(|o| (o.id().clone(), Some(o.clone()))).chain(gone).collect();
        let missed = expired && !differences.is_empty();
        differences.into_iter().for_each(|(id, object)| state.put(feed, id, object));
        state.seen.insert(feed.key.clone(), number(&listing.resource_version));
        drop(state);
        if missed {
            self.note_gap(format!("the watch on {} expired, and missed changes", feed.resource.plural));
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
    fn put(&mut self, feed: &Feed, id: ObjectId, after: Option<Object>) {
        let Some((_, objects)) = self.kinds.get_mut(&feed.key) else { return };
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
