//! The objects that a cache holds, and recordings of how they change. Nothing here does I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use crate::model::{Object, ObjectId};

/// One change: a creation has no `before`, and a deletion no `after`.
#[derive(Clone, Debug)]
pub struct Transition {
    pub before: Option<Object>,
    pub after: Option<Object>,
}

#[derive(Default)]
struct Log {
    transitions: Vec<Transition>,
    gap: Option<String>,
}

/// Every change since it was started, until it is dropped.
pub struct Recording(Arc<Mutex<Log>>);

impl Recording {
    pub fn transitions(&self) -> Vec<Transition> {
        self.since(0)
    }

    /// Those after the first `read`.
    pub fn since(&self, read: usize) -> Vec<Transition> {
        self.0.lock().transitions[read..].to_vec()
    }

    /// Why some may be missing.
    pub fn gap(&self) -> Option<String> {
        self.0.lock().gap.clone()
    }
}

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<ObjectId, Object>,
    recordings: Vec<Weak<Mutex<Log>>>,
}

impl Store {
    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.objects.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    /// The objects that a feed with this key covers.
    pub fn within<'s>(&'s self, key: &'s ObjectId) -> impl Iterator<Item = &'s Object> {
        self.objects.range(key.clone()..).take_while(|(id, _)| key.covers(id)).map(|(_, object)| object)
    }

    pub fn put(&mut self, id: &ObjectId, after: Option<Object>) {
        let before = match &after {
            Some(object) => self.objects.insert(id.clone(), object.clone()),
            None => self.objects.remove(id),
        };
        for log in self.recordings.iter().filter_map(Weak::upgrade) {
            log.lock().transitions.push(Transition { before: before.clone(), after: after.clone() });
        }
    }

    /// Makes what a feed covers equal to a listing, and tells whether that changed anything.
    pub fn replace(&mut self, key: &ObjectId, listed: Vec<Object>) -> bool {
        let ids: BTreeSet<_> = listed.iter().map(Object::id).collect();
        let gone = self.within(key).map(Object::id).filter(|id| !ids.contains(id)).map(|id| (id.clone(), None));
        let new = listed.iter().filter(|new| self.get(new.id()).is_none_or(|old| old.json() != new.json()));
        let changes: Vec<_> = new.map(|object| (object.id().clone(), Some(object.clone()))).chain(gone).collect();
        changes.iter().for_each(|(id, object)| self.put(id, object.clone()));
        !changes.is_empty()
    }

    pub fn record(&mut self) -> Recording {
        let log = Arc::default();
        self.recordings.retain(|log| log.strong_count() > 0);
        self.recordings.push(Arc::downgrade(&log));
        Recording(log)
    }

    pub fn note_gap(&self, reason: &str) {
        for log in self.recordings.iter().filter_map(Weak::upgrade) {
            log.lock().gap.get_or_insert(reason.into());
        }
    }
}
