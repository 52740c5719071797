//! Waiting on watch events until some objects are as they should be.

use std::{collections::BTreeMap, time::Duration};

use futures::StreamExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    context::{Attempt, Mode},
    error::Stop,
    explain::{Behind, Hopeless, statuses},
};
use crate::{
    cluster::{ApiError, WatchEvent},
    evidence::{install::Resource, scenario::Failure},
    model::{Object, ObjectId},
};

/// How long a pod may be unable to start before the wait is given up. A Secret that is a moment late is no failure.
pub const STUCK_FOR: Duration = Duration::from_secs(10);
pub const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The objects to watch.
pub struct Watched<'a> {
    pub resource: &'a Resource,
    pub namespace: &'a str,
    /// Empty for any.
    pub name: &'a str,
    pub labels: &'a str,
    /// Whether a pod behind them that cannot start ends the wait.
    pub needs_pods: bool,
}

impl<'a> Watched<'a> {
    pub fn one(resource: &'a Resource, object: &'a Object) -> Self {
        Self { resource, namespace: object.namespace(), name: object.name(), labels: "", needs_pods: false }
    }
}

pub struct Seen {
    pub objects: Vec<Object>,
    pub end: End,
}

#[derive(Debug, PartialEq, Eq)]
pub enum End {
    Done,
    TimedOut,
    Hopeless(Hopeless),
}

/// Tells a pod that cannot start from one that only could not for a moment.
#[derive(Default)]
pub struct Stuck {
    since: Option<Instant>,
    /// How many pods were ready at the last look.
    ready: Option<usize>,
    /// How often the others had been restarted when one last came up, which may have mended them.
    restarts_before: i64,
}

impl Stuck {
    /// The cause, once there has been one for long enough.
    pub fn for_good(&mut self, behind: &Behind) -> Option<Hopeless> {
        let (ready, others): (Vec<_>, Vec<_>) = behind.pods.iter().partition(|pod| pod.has_condition("Ready"));
        let restarts = others.into_iter().flat_map(statuses).filter_map(|it| it.get("restartCount").int()).sum();
        if self.ready.replace(ready.len()).is_some_and(|before| before < ready.len()) {
            self.restarts_before = restarts;
        }
        let cause = behind.hopeless().filter(|_| restarts == 0 || restarts != self.restarts_before);
        self.since = cause.as_ref().map(|_| self.since.unwrap_or_else(Instant::now));
        cause.filter(|_| self.since.is_some_and(|since| since.elapsed() >= STUCK_FOR))
    }
}

fn unserved(Resource { plural, group, .. }: &Resource, error: &ApiError) -> Failure {
    let crd = ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &format!("{plural}.{group}"));
    Failure {
        unserved: Some(crd.into()),
        ..Failure::new(format!("the API server cannot list {plural}")).observed(error.to_string())
    }
}

impl Attempt<'_, '_> {
    pub async fn wait(
        &self,
        watched: &Watched<'_>,
        deadline: Instant,
        done: &(dyn Fn(&[Object]) -> bool + Sync),
    ) -> Result<Seen, Stop> {
        let api = &self.world.api;
        let field = if watched.name.is_empty() { String::new() } else { format!("metadata.name={}", watched.name) };
        let query = [("fieldSelector", field.as_str()), ("labelSelector", watched.labels)];
        let (mut stuck, mut next_look) = (Stuck::default(), Instant::now() + LOOK_EVERY);
        loop {
            let listing = match api.list(watched.resource, watched.namespace, &query).await {
                Err(ApiError::Refused { code: 400, message, .. }) => return Err(Stop::Mistake(message)),
                Err(error @ ApiError::Refused { code: 500.., .. }) => {
                    return Err(unserved(watched.resource, &error).into());
                }
                listing => listing?,
            };
            let mut known: BTreeMap<_, _> = listing.objects.into_iter().map(|o| (o.id().clone(), o)).collect();
            let mut events = None;
            loop {
                let objects: Vec<_> = known.values().cloned().collect();
                if done(&objects) {
                    return Ok(Seen { objects, end: End::Done });
                }
                if self.mode == Mode::Glance || Instant::now() >= deadline {
                    return Ok(Seen { objects, end: End::TimedOut });
                }
                let events = match &mut events {
                    Some(events) => events,
                    None => {
                        match api.watch(watched.resource, watched.namespace, &query, &listing.resource_version).await {
                            Ok(opened) => events.insert(opened),
                            Err(_) => break,
                        }
                    }
                };
                tokio::select! {
                    event = events.next() => match event {
                        Some(Ok(WatchEvent::Put(object))) => drop(known.insert(object.id().clone(), object)),
                        Some(Ok(WatchEvent::Deleted(object))) => drop(known.remove(object.id())),
                        None | Some(Err(_)) => break,
                    },
                    () = sleep_until(deadline) => {}
                    () = sleep_until(next_look), if watched.needs_pods && self.world.runs_pods() => {
                        next_look = Instant::now() + LOOK_EVERY;
                        if let Some(why) = stuck.for_good(&self.world.behind(&objects).await?) {
                            return Ok(Seen { objects, end: End::Hopeless(why) });
                        }
                    }
                }
            }
            // The watch ended, or this kind has none. Listing again tells whether the server is still there.
            sleep(LOOK_EVERY / 4).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crash_counts_only_once_it_has_recurred_since_another_pod_came_up() {
        let mut stuck = Stuck::default();
        let mut is_timed = |restarts: u32, database: &str| {
            let crashed = json!({"restartCount": restarts, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
            let statuses = [
                json!({"containerStatuses": [crashed]}),
                json!({"conditions": [{"type": "Ready", "status": database}]}),
            ];
            let mut behind = Behind::default();
            behind.pods.extend(statuses.map(|status| Object::new(json!({"status": status}))));
            stuck.for_good(&behind);
            stuck.since.is_some()
        };
        assert_eq!([is_timed(3, "False"), is_timed(3, "True"), is_timed(4, "True")], [false, false, true]);
    }
}
