//! Waiting on watch events until some objects are as they should be.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    context::{Attempt, Mode},
    error::Stop,
    explain::{Behind, Hopeless, statuses},
};
use crate::{
    client::{ApiError, Cache, Feed},
    evidence::{Resource, scenario::Failure},
    host::timeouts,
    model::{Object, ObjectId},
};

/// How often the pods behind what a step waits for are looked at.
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

    fn feed(&self) -> Feed {
        let labels = Some(self.labels.to_owned()).filter(|labels| !labels.is_empty());
        Feed { labels, ..Feed::new(self.resource.clone(), self.namespace, self.name) }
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
    /// It had been done, and is no longer.
    Lapsed,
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
    /// The cause, once there has been one for long enough. A Secret that is a moment late is no failure.
    pub fn for_good(&mut self, behind: &Behind) -> Option<Hopeless> {
        let (ready, others): (Vec<_>, Vec<_>) = behind.pods.iter().partition(|pod| pod.has_condition("Ready"));
        let restarts = others.into_iter().flat_map(statuses).filter_map(|it| it.get("restartCount").int()).sum();
        if self.ready.replace(ready.len()).is_some_and(|before| before < ready.len()) {
            self.restarts_before = restarts;
        }
        let cause = behind.hopeless().filter(|_| restarts == 0 || restarts != self.restarts_before);
        self.since = cause.as_ref().map(|_| self.since.unwrap_or_else(Instant::now));
        cause.filter(|_| self.since.is_some_and(|since| since.elapsed() >= timeouts().routing))
    }
}

fn unserved(Resource { plural, group, .. }: &Resource, error: &ApiError) -> Failure {
    let crd = ObjectId::crd(plural, group);
    Failure {
        unserved: Some(crd.into()),
        ..Failure::new(format!("the API server cannot list {plural}")).observed(error.to_string())
    }
}

impl Attempt<'_, '_> {
    /// Watches for a time, and returns the first state of the objects, however brief, of which `holds` does not.
    pub async fn first_lapse(
        &self,
        watched: &Watched<'_>,
        time: Duration,
        holds: &(dyn Fn(&[Object]) -> bool + Sync),
    ) -> Result<Option<Vec<Object>>, Stop> {
        let (cache, feed) = (Cache::new(self.world.api.clone()), watched.feed());
        cache.follow(vec![feed.clone()]).await?;
        if !cache.has_listed(&feed.key) {
            return Err(Stop::NotChecked(format!("this user may not watch {}", feed.resource.plural)));
        }
        let (recording, mut objects, mut read) = (cache.record(), Vec::from(cache.objects()), 0);
        let mut wait = cache.wait(time);
        if !holds(&objects) {
            return Ok(Some(objects));
        }
        loop {
            let changes = recording.since(read);
            if changes.is_empty() && !wait.again().await {
                return Ok(None);
            }
            read += changes.len();
            for change in changes {
                objects.retain(|old| change.before.iter().chain(&change.after).all(|new| new.id() != old.id()));
                objects.extend(change.after);
                if !holds(&objects) {
                    return Ok(Some(objects));
                }
            }
        }
    }

    pub async fn wait(
        &self,
        watched: &Watched<'_>,
        deadline: Instant,
        done: &(dyn Fn(&[Object]) -> bool + Sync),
    ) -> Result<Seen, Stop> {
        let feed = watched.feed();
        let objects = match feed.list(&self.world.api).await {
            Err(error) if error.code() == Some(400) => return Err(Stop::mistake(error)),
            Err(error) if error.code() >= Some(500) => return Err(unserved(watched.resource, &error).into()),
            listing => listing?.objects,
        };
        if done(&objects) || self.mode == Mode::Glance || Instant::now() >= deadline {
            return Ok(Seen { end: if done(&objects) { End::Done } else { End::TimedOut }, objects });
        }
        let cache = Cache::new(self.world.api.clone());
        let mut wait = cache.wait(deadline.saturating_duration_since(Instant::now()));
        let (mut stuck, mut next_look) = (Stuck::default(), LOOK_EVERY);
        loop {
            // A listing that failed is tried again, and until one succeeds the first one stands.
            cache.follow(vec![feed.clone()]).await?;
            let objects = if cache.has_listed(&feed.key) { cache.objects().into() } else { objects.clone() };
            if done(&objects) {
                return Ok(Seen { objects, end: End::Done });
            }
            if watched.needs_pods && self.world.runs_pods() && wait.elapsed() >= next_look {
                next_look = wait.elapsed() + LOOK_EVERY;
                if let Some(why) = stuck.for_good(&self.world.behind(&objects).await?) {
                    return Ok(Seen { objects, end: End::Hopeless(why) });
                }
            }
            if !wait.again().await {
                return Ok(Seen { objects, end: End::TimedOut });
            }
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
