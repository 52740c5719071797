//! Pairs the objects up, and collects what each topic has to say of a pair.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Topic, access, schema, settings};
use crate::{
    model::{
        Object, ObjectId, Objects,
        diff::{self, Change},
    },
    snapshot::pairing::renamed_as,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// In the order of their topics.
    pub notes: Vec<Note>,
    pub added: Vec<ObjectId>,
    pub removed: Vec<ObjectId>,
    pub changed: Vec<Changed>,
}

/// One change that must not be missed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub topic: Topic,
    pub object: ObjectId,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    pub object: ObjectId,
    pub changes: Vec<Change>,
    /// How many more there are than `changes` holds.
    #[serde(default)]
    pub more: usize,
}

/// Compares two sets of normalised resources.
pub fn between(before: &Objects, after: &Objects) -> Review {
    let (mut review, after) = (Review::default(), &renamed_as(before, after));
    for id in before.iter().chain(after).map(Object::id).collect::<BTreeSet<_>>() {
        let (old, new) = (before.get(id), after.get(id));
        match (old, new) {
            (Some(old), Some(new)) if old.json() == new.json() => continue,
            (Some(old), Some(new)) => {
                let changes = diff::named_between(old.json(), new.json());
                review.changed.push(Changed { object: id.clone(), changes, more: 0 });
            }
            (None, _) => review.added.push(id.clone()),
            (_, None) => review.removed.push(id.clone()),
        }
        review.notes.extend(in_words(old, new).map(|(topic, text)| Note { topic, object: id.clone(), text }));
    }
    review.notes.sort_by_key(|note| note.topic);
    review
}

/// What must not be missed of one object's change.
pub fn in_words<'a>(old: Option<&'a Object>, new: Option<&'a Object>) -> impl Iterator<Item = (Topic, String)> + 'a {
    let wider = new.into_iter().flat_map(move |new| access::wider(old, new)).map(|text| (Topic::Access, text));
    let lost = old.into_iter().flat_map(move |old| schema::lost(old, new)).map(|text| (Topic::Schemas, text));
    wider.chain(settings::changed(old, new)).chain(lost)
}

impl Review {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }

    /// The notes of each topic that has any.
    pub fn topics(&self) -> impl Iterator<Item = (Topic, &[Note])> {
        self.notes.chunk_by(|a, b| a.topic == b.topic).map(|notes| (notes[0].topic, notes))
    }

    pub fn tally(&self) -> String {
        format!("{} added, {} removed, {} changed", self.added.len(), self.removed.len(), self.changed.len())
    }

    /// Keeps every note, and only the first changes of each object: a CRD's schema can have thousands.
    pub fn abridged(mut self, most: usize) -> Self {
        for changed in &mut self.changed {
            changed.more += changed.changes.len().saturating_sub(most);
            changed.changes.truncate(most);
        }
        self
    }
}
