//! A set of objects, in which each lookup takes no longer for its size.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};

use super::{
    Field, Object, ObjectId, Workload,
    index::{Index, Key},
};

/// Objects in their order, with an index. One id may occur twice; lookups then find the later object. Clones
/// share their content until one is added to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Object>", into = "Vec<Object>")]
pub struct Objects(Arc<Content>);

#[derive(Clone, Debug, Default)]
struct Content {
    list: Vec<Object>,
    by_id: HashMap<ObjectId, usize>,
    by_kind: HashMap<String, Vec<usize>>,
    /// The groups of Kubernetes and cert-manager in which each kind occurs.
    groups: HashMap<String, BTreeSet<String>>,
    /// For each place, whether lookups by kind find it. Most checks walk thousands of objects, and need not touch them.
    is_found: Vec<bool>,
    /// Made for the first lookup by a [`Key`].
    index: OnceLock<Index>,
}

impl Objects {
    /// The parts one after the other. Where only one has objects, nothing is copied.
    pub fn joined<'p>(parts: impl IntoIterator<Item = &'p Self>) -> Self {
        let mut parts = parts.into_iter().filter(|part| !part.is_empty());
        let mut all = parts.next().cloned().unwrap_or_default();
        all.extend(parts.flatten().cloned());
        all
    }

    pub fn push(&mut self, object: Object) {
        let all = Arc::make_mut(&mut self.0);
        if let Some(earlier) = all.by_id.insert(object.id().clone(), all.list.len()) {
            all.is_found[earlier] = false;
        }
        let ObjectId { group, kind, .. } = object.id();
        if object.is(kind) && all.groups.get(kind).is_none_or(|groups| !groups.contains(group)) {
            all.groups.entry(kind.clone()).or_default().insert(group.clone());
        }
        all.is_found.push(object.is(kind));
        all.by_kind.entry(kind.clone()).or_default().push(all.list.len());
        all.index.get_mut().into_iter().for_each(|index| index.add(all.list.len(), &object));
        all.list.push(object);
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Object> {
        self.0.list.iter()
    }

    pub fn len(&self) -> usize {
        self.0.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.list.is_empty()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.0.by_id.get(id).map(|&index| &self.0.list[index])
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.0.by_id.contains_key(id)
    }

    /// The objects of a kind of Kubernetes or cert-manager, each id once.
    pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.at(self.0.by_kind.get(kind).map_or(&[], Vec::as_slice))
    }

    /// The objects of any other kind.
    pub fn of_custom_kind<'a>(&'a self, group: &'a str, kind: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        let places = self.0.by_kind.get(kind).into_iter().flatten();
        places.map(|&place| &self.0.list[place]).filter(move |object| object.id().group == group)
    }

    /// Those of [`Self::of_kind`] that have a key.
    pub fn with<'a>(&'a self, key: Key<'_>) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.at(self.index().places(key))
    }

    /// Of the labels that a selector wants, the one that the fewest workloads in its namespace give their pods.
    pub fn rarest_label<'k>(&self, wanted: &Field<'k>) -> Option<Key<'k>> {
        let namespace = wanted.object.namespace();
        let keys = wanted.entries().map(|(key, value)| Key::PodLabel { namespace, key, value: value.text() });
        keys.min_by_key(|key| self.index().places(*key).len())
    }

    fn index(&self) -> &Index {
        self.0.index.get_or_init(|| {
            let mut index = Index::default();
            self.0.list.iter().enumerate().for_each(|(place, object)| index.add(place, object));
            index
        })
    }

    fn at<'a>(&'a self, places: &'a [usize]) -> impl Iterator<Item = &'a Object> + use<'a> {
        places.iter().filter(|&&place| self.0.is_found[place]).map(|&place| &self.0.list[place])
    }

    /// One object of a kind of Kubernetes or cert-manager. `namespace` is empty for the cluster's own.
    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Object> {
        self.0.groups.get(kind)?.iter().find_map(|group| self.get(&ObjectId::new(group, kind, namespace, name)))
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
        objects.0.list.clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn role(api_version: &str, name: &str) -> Object {
        Object::new(json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": {"name": name}}))
    }

    #[test]
    fn an_object_in_another_group_hides_none_of_its_kind() {
        let roles = [role("v1", "old"), role("rbac.authorization.k8s.io/v1", "new"), role("a.test/v1", "custom")];
        let roles = Objects::from_iter(roles);
        assert_eq!(
            ["old", "new", "custom"].map(|name| roles.find("ClusterRole", "", name).is_some()),
            [true, true, false]
        );
    }

    #[test]
    fn adding_to_a_clone_leaves_the_original_and_its_index_alone() {
        let first = Objects::from_iter([role("v1", "a")]);
        let named = |objects: &Objects| objects.with(Key::Named { kind: "ClusterRole", name: "b" }).count();
        assert_eq!(named(&first), 0);
        let both = Objects::joined([&first, &Objects::from_iter([role("v1", "b")])]);
        assert_eq!((named(&first), named(&both)), (0, 1));
    }
}
