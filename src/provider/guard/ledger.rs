//! What a run has made on a cluster of the user's, and what it wanted to change there.

use std::collections::{BTreeMap, BTreeSet};

use super::target::Target;
use crate::model::{Object, ObjectId};

/// What becomes of a write to an object that the run did not make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// It is noted, and no write at all is passed on.
    Rehearse,
    /// It is refused, and that ends the run.
    #[default]
    Refuse,
    Allow,
    /// It is skipped, as an uninstall must leave such an object alone.
    Spare,
    /// The run is over, and no write at all is passed on.
    Closed,
}

/// An object that the run created.
#[derive(Clone, Debug)]
pub struct Made {
    pub id: ObjectId,
    pub uid: String,
    pub(super) path: String,
}

#[derive(Default)]
pub struct Ledger {
    pub mode: Mode,
    /// In order.
    pub made: Vec<Made>,
    uids: BTreeSet<String>,
    namespaces: BTreeSet<String>,
    /// The Helm releases that were written, by namespace and name, and whether each was there before.
    releases: BTreeMap<(String, String), bool>,
    pub stateful_sets: Vec<Object>,
    /// The Secrets that anything in the run has read, by UID.
    pub secrets: BTreeMap<String, Object>,
    /// The UIDs of all that was written.
    pub written: BTreeSet<String>,
    /// The versions and plurals that were written in each namespace, or in none.
    pub places: BTreeSet<(String, String, String)>,
    /// What was to be done to objects that the run did not make.
    pub changes: BTreeMap<ObjectId, String>,
    pub spared: BTreeSet<ObjectId>,
}

impl Ledger {
    pub fn note(&mut self, target: &Target, reply: &Object, is_new: bool) {
        // Reviews and tokens are created too, and are never stored.
        if reply.uid().is_empty() || target.subresource.is_some() {
            return;
        }
        let is_namespace = target.api_version == "v1" && target.plural == "namespaces";
        self.written.insert(reply.uid().into());
        let home = if is_namespace { reply.name() } else { &target.namespace };
        self.places.insert((home.into(), target.api_version.clone(), target.plural.clone()));
        if let Some(release) = recorded_release(reply) {
            let is_users = self.upgrades_users_release(reply);
            self.releases.entry(release).or_insert(is_users);
        }
        let of_helm = |key| reply.annotation(&format!("meta.helm.sh/release-{key}")).text().to_owned();
        let release = recorded_release(reply).unwrap_or_else(|| (of_helm("namespace"), of_helm("name")));
        // What is added to a release that was there before is the user's, as the release is.
        if is_new && self.releases.get(&release) != Some(&true) {
            self.stateful_sets.extend(reply.is("StatefulSet").then(|| reply.clone()));
            self.uids.insert(reply.uid().into());
            self.namespaces.extend(is_namespace.then(|| reply.name().into()));
            let (uid, path) = (reply.uid().into(), target.path_of(reply.name()));
            self.made.push(Made { id: reply.id().clone(), uid, path });
        }
    }

    /// Whether an object is Helm's record of a new revision of a release that the run did not install.
    pub fn upgrades_users_release(&self, object: &Object) -> bool {
        let is_later = || object.labels().get("version").text() != "1";
        recorded_release(object).is_some_and(|release| self.releases.get(&release).copied().unwrap_or_else(is_later))
    }

    /// Whether the run created an object, its owner or its namespace.
    pub fn has_made(&self, object: &Object) -> bool {
        object.owners().chain([object.uid()]).any(|uid| self.uids.contains(uid))
            || self.namespaces.contains(object.namespace())
    }
}

fn recorded_release(object: &Object) -> Option<(String, String)> {
    let label = |key| object.labels().get(key).text();
    (label("owner") == "helm" && !label("version").is_empty())
        .then(|| (object.namespace().into(), label("name").into()))
}
