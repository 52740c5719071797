//! A set of objects, in which each lookup takes no longer for its size.

use std::{collections::HashMap, sync::OnceLock};

use serde::{Deserialize, Serialize};

use super::{
    CERT_MANAGER, Object, ObjectId, Workload,
    index::{Index, Key},
};

/// Objects in their order, with an index. One id may occur twice; lookups then find the later object.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Object>", into = "Vec<Object>")]
pub struct Objects {
    list: Vec<Object>,
    by_id: HashMap<ObjectId, usize>,
    by_kind: HashMap<String, Vec<usize>>,
    /// For each place, whether lookups by kind find it. Most checks walk thousands of objects, and need not touch them.
    is_found: Vec<bool>,
    /// Made for the first lookup by a [`Key`].
    index: OnceLock<Index>,
}

impl Objects {
    pub fn push(&mut self, object: Object) {
        if let Some(earlier) = self.by_id.insert(object.id().clone(), self.list.len()) {
            self.is_found[earlier] = false;
        }
        self.is_found.push(object.is(&object.id().kind));
        self.by_kind.entry(object.id().kind.clone()).or_default().push(self.list.len());
        self.index.get_mut().into_iter().for_each(|index| index.add(self.list.len(), &object));
        self.list.push(object);
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Object> {
        self.list.iter()
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.by_id.get(id).map(|&index| &self.list[index])
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.by_id.contains_key(id)
    }

    /// The objects of a kind of Kubernetes or cert-manager, each id once.
    pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.at(self.by_kind.get(kind).map_or(&[], Vec::as_slice))
    }

    /// Those of [`Self::of_kind`] that have a key.
    pub fn with<'a>(&'a self, key: Key<'_>) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.at(self.index().places(key))
    }

    /// The key that the fewest objects have.
    pub fn rarest<'k>(&self, keys: impl Iterator<Item = Key<'k>>) -> Option<Key<'k>> {
        keys.min_by_key(|key| self.index().places(*key).len())
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            self.list.iter().enumerate().for_each(|(place, object)| index.add(place, object));
            index
        })
    }

    fn at<'a>(&'a self, places: &'a [usize]) -> impl Iterator<Item = &'a Object> + use<'a> {
        places.iter().filter(|&&place| self.is_found[place]).map(|&place| &self.list[place])
    }

    /// One object of a kind of Kubernetes or cert-manager. `namespace` is empty for the cluster's own.
    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Object> {
        let group = &self.of_kind(kind).next()?.id().group;
        let mut groups = std::iter::once(group.as_str()).chain(CERT_MANAGER);
        groups.find_map(|group| self.get(&ObjectId::new(group, kind, namespace, name)))
    }

    /// Everything that describes pods, less what a controller made from another such object.
    pub fn workloads(&self) -> impl Iterator<Item = Workload<'_>> {
        Workload::KINDS.iter().flat_map(|kind| self.of_kind(kind)).filter_map(Workload::of).filter(|w| !w.is_derived())
    }

    /// The definition of a custom kind.
    pub fn definition_of(&self, id: &ObjectId) -> Option<&Object> {
        self.with(Key::Defines { group: &id.group, kind: &id.kind }).next()
    }
}

impl Extend<Object> for Objects {
    fn extend<I: IntoIterator<Item = Object>>(&mut self, objects: I) {
        objects.into_iter().for_each(|object| self.push(object));
    }
}

impl FromIterator<Object> for Objects {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let mut all = Self::default();
        all.extend(objects);
        all
    }
}

impl<'a> FromIterator<&'a Object> for Objects {
    fn from_iter<I: IntoIterator<Item = &'a Object>>(objects: I) -> Self {
        objects.into_iter().cloned().collect()
    }
}

impl<'a> IntoIterator for &'a Objects {
    type Item = &'a Object;
    type IntoIter = std::slice::Iter<'a, Object>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl From<Vec<Object>> for Objects {
    fn from(list: Vec<Object>) -> Self {
        list.into_iter().collect()
    }
}

impl From<Objects> for Vec<Object> {
    fn from(objects: Objects) -> Self {
        objects.list
    }
}
