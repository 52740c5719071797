//! Finds objects that are still being rewritten on a cluster that should be at rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::Subject;
use crate::{
    evidence::probe::Restless,
    host::timeouts,
    model::{LEADER, Lineage, Object, diff},
};

/// More than an object takes to work through its last change.
const MANY_WRITES: usize = 6;

pub async fn find(subject: Subject<'_>, lineage: &Lineage<'_>) -> Vec<Restless> {
    // Where others have objects too, only those count that the evidence holds.
    let is_known = |object: &Object| subject.cluster.guard().is_none() || subject.live.contains(object.id());
    let is_watched = |object: &Object| !is_heartbeat(object) && lineage.is_of_stack(object) && is_known(object);
    let (quiet, longest) = (timeouts().silence * 4, timeouts().silence * 16);
    let (recording, mut wait) = (subject.cluster.cache().record(), subject.cluster.cache().wait(longest));
    let (mut histories, mut read, mut latest) = (BTreeMap::<_, (Vec<Object>, Duration)>::new(), 0, Duration::ZERO);
    while wait.elapsed() < latest + quiet && wait.again().await {
        let new = recording.transitions().split_off(read);
        read += new.len();
        for object in new.into_iter().filter_map(|change| change.after).filter(is_watched) {
            latest = wait.elapsed();
            let history = histories.entry(object.id().clone()).or_default();
            history.0.push(object);
            history.1 = latest;
        }
    }
    let unfinished = histories.into_values().filter(|(_, last)| *last + quiet > longest);
    unfinished.filter_map(|(states, _)| restless(&states, longest)).collect()
}

/// Whether an object is meant to be written all the time.
fn is_heartbeat(object: &Object) -> bool {
    ["Lease", "Pod", "Event"].iter().any(|kind| object.is(kind)) || object.annotation(LEADER).exists()
}

fn restless(states: &[Object], watched_for: Duration) -> Option<Restless> {
    let [.., before, after] = states else { return None };
    let mut managers = BTreeSet::new();
    for pair in states.windows(2) {
        let earlier: Vec<_> = pair[0].at("/metadata/managedFields").items().map(|entry| entry.value).collect();
        let written = pair[1].at("/metadata/managedFields").items().filter(|entry| !earlier.contains(&entry.value));
        managers.extend(written.map(|entry| entry.get("manager").text().to_owned()));
    }
    // Kubernetes' own controllers only keep count of pods that come and go.
    if states.len() < MANY_WRITES || managers.iter().eq(["kube-controller-manager"]) {
        return None;
    }
    let mut changes = diff::of_content(before, after);
    let status = |object: &Object| serde_json::json!({"status": object.json()["status"]});
    changes.extend(diff::between(&status(before), &status(after)));
    Some(Restless {
        object: after.id().clone(),
        writes: states.len(),
        seconds: watched_for.as_secs(),
        managers: managers.into_iter().collect(),
        changes,
    })
}
