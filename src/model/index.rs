//! Finds objects by what they say, as an informer's indexers do.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use super::{Object, Workload};

#[derive(Clone, Copy, Hash)]
pub enum Key<'a> {
    InNamespace {
        kind: &'a str,
        namespace: &'a str,
    },
    Named {
        kind: &'a str,
        name: &'a str,
    },
    /// Of a CRD.
    Defines {
        group: &'a str,
        kind: &'a str,
    },
    /// Of a workload.
    PodLabel {
        namespace: &'a str,
        key: &'a str,
        value: &'a str,
    },
    /// Of a Certificate, by the name of its Secret. Without a namespace it may be in any.
    Issues {
        namespace: Option<&'a str>,
        secret: &'a str,
    },
    /// Of a binding. The namespace is empty for a user or a group.
    Subject {
        namespace: &'a str,
        name: &'a str,
    },
}

/// Places in a list of objects, by the hashes of their keys.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    hasher: RandomState,
    places: HashMap<u64, Vec<usize>>,
}

impl Index {
    pub fn add(&mut self, place: usize, object: &Object) {
        for key in keys(object) {
            let places = self.places.entry(self.hasher.hash_one(key)).or_default();
            places.extend(Some(place).filter(|place| places.last() != Some(place)));
        }
    }

    pub fn places(&self, key: Key<'_>) -> &[usize] {
        self.places.get(&self.hasher.hash_one(key)).map_or(&[], Vec::as_slice)
    }
}

fn keys(object: &Object) -> Vec<Key<'_>> {
    let (kind, namespace) = (object.id().kind.as_str(), object.namespace());
    let mut keys = vec![Key::InNamespace { kind, namespace }, Key::Named { kind, name: object.name() }];
    if object.is("CustomResourceDefinition") {
        keys.push(Key::Defines { group: object.at("/spec/group").text(), kind: object.at("/spec/names/kind").text() });
    } else if object.is("Certificate") {
        let secret = object.at("/spec/secretName").text();
        keys.extend([Some(namespace), None].map(|namespace| Key::Issues { namespace, secret }));
    } else if object.is("RoleBinding") || object.is("ClusterRoleBinding") {
        keys.extend(object.at("/subjects").items().map(|subject| {
            let is_account = subject.get("kind").text() == "ServiceAccount";
            let namespace = if is_account { subject.get("namespace").str().unwrap_or(namespace) } else { "" };
            Key::Subject { namespace, name: subject.get("name").text() }
        }));
    } else if let Some(workload) = Workload::of(object).filter(|workload| !workload.is_derived()) {
        keys.extend(workload.pod_labels().entries().map(|(key, v)| Key::PodLabel { namespace, key, value: v.text() }));
    }
    keys
}
