//! Finds objects that are still being rewritten on a cluster that should be at rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, future::join_all, stream};
use tokio::time::{Instant, timeout_at};

use super::survey::Subject;
use crate::{
    cluster::{ApiError, WatchEvent},
    evidence::{install::Resource, probe::Restless},
    model::{Lineage, Object, ObjectId, diff},
};

/// The watch ends once nothing has been written for this long.
const QUIET: Duration = Duration::from_secs(2);
const LONGEST: Duration = Duration::from_secs(8);
/// More than an object takes to work through its last change.
const MANY_WRITES: usize = 6;

pub async fn find(subject: Subject<'_>, lineage: &Lineage<'_>) -> Result<Vec<Restless>, ApiError> {
    // Where others have objects too, only the stack's own namespaces are watched.
    let is_shared = subject.cluster.guard().is_some();
    let is_known = |object: &Object| !is_shared || subject.live.contains(object.id());
    let is_watched = |object: &Object| !is_heartbeat(object) && lineage.is_of_stack(object) && is_known(object);
    let watched = subject.live.iter().filter(|object| is_watched(object)).map(Object::id);
    let kinds: BTreeSet<_> =
        watched.map(|id| (&id.group, &id.kind, if is_shared { &*id.namespace } else { "" })).collect();
    let resources = kinds.into_iter().filter(|(_, kind, _)| !is_shared || *kind != "Namespace");
    let resources = resources.filter_map(|(group, kind, namespace)| {
        Some((subject.served.iter().find(|resource| resource.group == *group && resource.kind == *kind)?, namespace))
    });
    let watch = async |(resource, namespace): (&Resource, &str)| {
        let from = subject.api.list_briefly(resource, namespace, &[]).await?.resource_version;
        subject.api.watch(resource, namespace, &[], &from).await
    };
    let mut watches = Vec::new();
    for opened in join_all(resources.map(watch)).await {
        match opened {
            Err(error @ ApiError::Unreachable(_)) => return Err(error),
            // A kind that cannot be listed has a broken hook, which is told elsewhere.
            opened => watches.extend(opened),
        }
    }
    let (mut events, start) = (stream::select_all(watches), Instant::now());
    let (mut histories, mut latest) = (BTreeMap::<ObjectId, (Vec<Object>, Instant)>::new(), start);
    while let Ok(Some(event)) = timeout_at((latest + QUIET).min(start + LONGEST), events.next()).await {
        if let Ok(WatchEvent::Put(object)) = event
            && is_watched(&object)
        {
            latest = Instant::now();
            let history = histories.entry(object.id().clone()).or_insert((Vec::new(), latest));
            history.0.push(object);
            history.1 = latest;
        }
    }
    let unfinished = histories.into_values().filter(|(_, last)| *last + QUIET > start + LONGEST);
    Ok(unfinished.filter_map(|(states, _)| restless(&states)).collect())
}

/// Whether an object is meant to be written all the time.
fn is_heartbeat(object: &Object) -> bool {
    ["Lease", "Pod", "Event"].iter().any(|kind| object.is(kind))
        || object.annotation("control-plane.alpha.kubernetes.io/leader").exists()
}

fn restless(states: &[Object]) -> Option<Restless> {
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
        seconds: LONGEST.as_secs(),
        managers: managers.into_iter().collect(),
        changes,
    })
}
