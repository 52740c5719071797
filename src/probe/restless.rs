//! Finds objects that are still being rewritten on a cluster that should be at rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;

use super::{Subject, pod};
use crate::{
    evidence::probe::Restless,
    host::timeouts,
    model::{
        Lineage, Object, Objects,
        diff::{self, Change},
    },
};

/// More than an object takes to work through its last change.
const MANY_WRITES: usize = 6;
/// Fewer are enough if each changes the same fields, as a timer's do.
const SAME_WRITES: usize = 4;

pub async fn find(subject: Subject<'_>, lineage: &Lineage<'_>) -> Vec<Restless> {
    // Where others have objects too, only those count that the evidence holds.
    let is_known = |object: &Object| subject.cluster.guard().is_none() || subject.live.contains(object.id());
    let is_watched = |object: &Object| !object.is_heartbeat() && lineage.is_of_stack(object) && is_known(object);
    let (quiet, longest) = (timeouts().reaction, timeouts().silence * 20);
    let (recording, mut wait) = (subject.cluster.cache().record(), subject.cluster.cache().wait(longest));
    let (mut histories, mut read, mut latest) = (BTreeMap::<_, (Vec<Object>, Duration)>::new(), 0, Duration::ZERO);
    // Another machine's clock may be behind.
    let before = if subject.cluster.guard().is_none() { quiet_so_far(subject.live, lineage) } else { Duration::ZERO };
    while wait.elapsed() + if histories.is_empty() { before } else { Duration::ZERO } < latest + quiet
        && wait.again().await
    {
        let new = recording.since(read);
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

/// How long it is at least since a container of the stack started, or any but Kubernetes wrote to one of its objects.
fn quiet_so_far(live: &Objects, lineage: &Lineage<'_>) -> Duration {
    let of_stack = || live.iter().filter(|object| lineage.is_of_stack(object));
    let entries = of_stack()
        .filter(|object| !object.is_heartbeat())
        .flat_map(|object| object.at("/metadata/managedFields").items());
    let writes = entries
        .filter(|entry| entry.get("manager").text() != "kube-controller-manager")
        .filter_map(|entry| entry.get("time").parse());
    let last: Option<Timestamp> = writes.chain(of_stack().filter_map(pod::started)).max();
    // These times are cut to whole seconds.
    let since = last.and_then(|last| Duration::try_from(Timestamp::now().duration_since(last)).ok());
    since.unwrap_or_default().saturating_sub(Duration::from_secs(1))
}

fn changes(before: &Object, after: &Object) -> Vec<Change> {
    let status = |object: &Object| serde_json::json!({"status": object.json()["status"]});
    [diff::of_content(before, after), diff::between(&status(before), &status(after))].concat()
}

fn restless(states: &[Object], watched_for: Duration) -> Option<Restless> {
    let [.., before, after] = states else { return None };
    let mut managers = BTreeSet::new();
    for pair in states.windows(2) {
        let earlier: Vec<_> = pair[0].at("/metadata/managedFields").items().map(|entry| entry.value).collect();
        let written = pair[1].at("/metadata/managedFields").items().filter(|entry| !earlier.contains(&entry.value));
        managers.extend(written.map(|entry| entry.get("manager").text().to_owned()));
    }
    let fields = |pair: &[Object]| Vec::from_iter(changes(&pair[0], &pair[1]).into_iter().map(|change| change.path));
    let is_timer = states.len() >= SAME_WRITES && states.windows(2).map(fields).collect::<BTreeSet<_>>().len() == 1;
    // Kubernetes' own controllers only keep count of pods that come and go.
    if (states.len() < MANY_WRITES && !is_timer) || managers.iter().eq(["kube-controller-manager"]) {
        return None;
    }
    Some(Restless {
        object: after.id().clone(),
        writes: states.len(),
        seconds: watched_for.as_secs(),
        managers: managers.into_iter().collect(),
        changes: changes(before, after),
    })
}
