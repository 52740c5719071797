//! How much of a cluster a run has seen.

use serde::{Deserialize, Serialize};

use crate::model::{ObjectId, Objects};

/// By default all of it, as on a cluster that the harness started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Sight {
    /// On a cluster that others use too, all that was looked at. An empty namespace or name stands for every one.
    pub only: Option<Vec<ObjectId>>,
    /// What this user may not list, in the same form.
    pub refused: Vec<ObjectId>,
    /// What the server could not list, with its words.
    pub failed: Vec<(ObjectId, String)>,
}

impl Sight {
    /// Why an object may exist although it was not seen.
    pub fn misses(&self, id: &ObjectId) -> Option<String> {
        if let Some((_, words)) = self.failed.iter().find(|(part, _)| part.covers(id)) {
            return Some(format!("the API server cannot list the kind {}: {words}", id.kind));
        }
        if self.only.as_ref()?.iter().any(|part| part.covers(id)) {
            return None;
        }
        let place = if id.namespace.is_empty() { "across the cluster".into() } else { format!("in {}", id.namespace) };
        Some(match self.is_refused(id) {
            true => format!("this user may not list the kind {} {place}", id.kind),
            false => format!("on a cluster of yours the kind {} is not listed {place}", id.kind),
        })
    }

    /// Why the state of some of these objects, or of their pods, is not known.
    pub fn hides(&self, stack: &Objects) -> Option<String> {
        let pods = stack.workloads().map(|workload| ObjectId::core("Pod", workload.object.namespace(), ""));
        let ids = stack.iter().map(|object| object.id().clone()).chain(pods);
        let has_failed = |id: &ObjectId| self.failed.iter().any(|(part, _)| part.covers(id));
        ids.filter(|id| self.is_refused(id) || has_failed(id)).find_map(|id| self.misses(&id))
    }

    fn is_refused(&self, id: &ObjectId) -> bool {
        self.refused.iter().any(|part| part.covers(id))
    }
}
