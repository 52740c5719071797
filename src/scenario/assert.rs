//! The `assert` step.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    context::{Attempt, Mode},
    error::Stop,
    matching,
    saved::require,
    wait::{End, Seen, Watched},
};
use crate::{
    evidence::{Resource, scenario::Failure},
    host::timeouts,
    model::{Object, diff::Change},
    redact::clip,
    suite::step::Assert,
};

/// Kinds whose status the API server, its controller manager or a stand-in writes, so that it needs no pod.
const STATUS_WITHOUT_PODS: [&str; 3] = ["CustomResourceDefinition", "Namespace", "ResourceQuota"];
/// Kinds that the controller manager makes from others.
const DERIVED: [&str; 6] = ["ControllerRevision", "EndpointSlice", "Endpoints", "Event", "Pod", "ReplicaSet"];

/// One object of an `assert` step.
struct Pattern<'a> {
    step: &'a Assert,
    resource: Resource,
    object: Object,
    /// What `that` knows beside the object.
    scope: Value,
}

/// How an object misses a pattern.
#[derive(Default)]
struct Miss {
    diff: Vec<Change>,
    /// What no field shows.
    remarks: Vec<String>,
    stale: bool,
}

impl Miss {
    fn distance(&self) -> usize {
        self.diff.len() + self.remarks.len()
    }
}

impl Pattern<'_> {
    fn watched(&self) -> Watched<'_> {
        Watched {
            labels: self.step.selector.as_ref().map_or("", |selector| &selector.0),
            needs_pods: self.step.count != Some(0) && self.reads_status(),
            ..Watched::one(&self.resource, &self.object)
        }
    }

    fn reads_status(&self) -> bool {
        self.object.at("/status").exists() || self.step.that.as_ref().is_some_and(|that| that.text.contains("status"))
    }

    fn miss(&self, object: &Object) -> Miss {
        let mut miss = Miss { diff: matching::of_object(&self.object, object), ..Miss::default() };
        let wants_fresh = self.reads_status() && self.step.fresh != Some(false);
        if let Some(observed) = matching::stale_generation(&self.object, object).filter(|_| wants_fresh) {
            let generation = object.at("/metadata/generation").value;
            miss.remarks.push(format!(
                "its status is about generation {observed}, and it is at {generation}; \
                 if its controller counts otherwise, add `fresh: false`"
            ));
            miss.stale = true;
        }
        if let Some(that) = &self.step.that {
            let mut scope = self.scope.clone();
            (scope["object"], scope["self"]) = (object.json().clone(), object.json().clone());
            miss.remarks.extend(require(that, &scope).err());
        }
        miss
    }

    fn is_met(&self, objects: &[Object]) -> bool {
        let misses: Vec<_> = objects.iter().map(|object| self.miss(object)).collect();
        let matching = misses.iter().filter(|miss| miss.distance() == 0).count();
        match self.step.count {
            None => matching > 0,
            // An object whose status lags may yet turn out to match.
            Some(count) => matching == count && misses.iter().all(|miss| !miss.stale),
        }
    }

    fn nearest<'o>(&self, objects: &'o [Object]) -> Option<(&'o Object, Miss)> {
        let misses = objects.iter().map(|object| (object, self.miss(object)));
        misses.filter(|(_, miss)| miss.distance() > 0).min_by_key(|(_, miss)| miss.distance())
    }
}

impl Attempt<'_, '_> {
    pub async fn assert(&mut self, step: &Assert) -> Result<(), Stop> {
        let (mut unchecked, mut met) = (None, Vec::new());
        for json in self.written(step.subject())? {
            let (resource, object) = match self.place(json).await {
                // The stack's controller may be the one to define the kind.
                Err(Stop::Failed(_)) if self.may_define_kinds().await? => return Err(self.waits_on_controller()),
                placed => placed?,
            };
            let pattern = Pattern { step, resource, object, scope: self.context.scope(&Value::Null) };
            match self.assert_one(&pattern).await {
                Err(stop @ Stop::NotChecked(_)) => unchecked = Some(stop),
                found => {
                    let object = found?.map(|object| object.json().clone());
                    self.result = json!({"object": object, "self": object});
                    met.push(pattern);
                }
            }
        }
        if let Some(time) = step.consistently.filter(|_| self.mode == Mode::First) {
            try_join_all(met.iter().map(|pattern| self.keeps_holding(pattern, time.0))).await?;
        }
        unchecked.map_or(Ok(()), Err)
    }

    async fn may_define_kinds(&self) -> Result<bool, Stop> {
        let definitions = self.world.kind("CustomResourceDefinition").await?;
        Ok(!self.world.runs_pods() && self.world.controller_may(&["create"], &definitions).await?)
    }

    async fn keeps_holding(&self, pattern: &Pattern<'_>, time: Duration) -> Result<(), Stop> {
        let start = Instant::now();
        let Some(objects) = self.first_lapse(&pattern.watched(), time, &|objects| pattern.is_met(objects)).await?
        else {
            return Ok(());
        };
        let (after, wanted) = (start.elapsed().as_secs_f32(), humantime::format_duration(time));
        let failure = self.describe(pattern, Seen { objects, end: End::Lapsed }).await;
        let observed = format!("it held for {after:.1} s\n{}", failure.observed.as_deref().unwrap_or_default());
        Err(Failure::new(format!("it does not stay true for {wanted}: {}", failure.summary))
            .observed(observed.trim())
            .into())
    }

    /// Returns an object that matches, if one is to.
    async fn assert_one(&self, pattern: &Pattern<'_>) -> Result<Option<Object>, Stop> {
        let watched = pattern.watched();
        let met = |objects: &[Object]| pattern.is_met(objects);
        if !self.world.runs_pods() {
            let derived = DERIVED.iter().any(|kind| pattern.object.is(kind)) && !pattern.reads_status();
            let soon = Instant::now() + if derived { timeouts().reaction } else { Duration::ZERO };
            let seen = self.wait(&watched, soon.min(self.deadline), &met).await?;
            if self.is_up_to_controller(pattern, &seen).await? {
                return Err(self.waits_on_controller());
            }
        }
        let seen = self.wait(&watched, self.deadline, &met).await?;
        if seen.end != End::Done {
            return Err(self.describe(pattern, seen).await.into());
        }
        Ok(seen.objects.into_iter().find(|object| pattern.miss(object).distance() == 0))
    }

    /// Whether a running stack might end this assertion otherwise than a cluster without pods does.
    async fn is_up_to_controller(&self, pattern: &Pattern<'_>, seen: &Seen) -> Result<bool, Stop> {
        let (met, absence) = (seen.end == End::Done, pattern.step.count == Some(0));
        if met && !absence {
            return Ok(false);
        }
        if pattern.reads_status() && !STATUS_WITHOUT_PODS.iter().any(|kind| pattern.object.is(kind)) {
            return Ok(true);
        }
        let nearest = pattern.nearest(&seen.objects);
        let (deleted, mutable, gap) = {
            let history = self.context.history();
            let deleted = history.deleted.iter().any(|id| id.kind == pattern.resource.kind);
            let mutable = nearest.as_ref().is_some_and(|(object, _)| history.unchecked.contains(object.id()));
            (deleted, mutable, history.has_gap)
        };
        let verbs: &[&str] = match &nearest {
            _ if met && deleted => return Ok(false),
            _ if mutable => return Ok(true),
            _ if absence && !met => &["delete", "update"],
            // A field with another value was written so. One that is absent may be a controller's to add.
            Some((_, miss)) if !pattern.object.name().is_empty() && !met => {
                if miss.diff.iter().any(|change| change.after.is_some()) {
                    return Ok(false);
                }
                &["update", "patch"]
            }
            _ if gap && DERIVED.iter().any(|kind| pattern.object.is(kind)) => return Ok(true),
            _ => &["create"],
        };
        self.world.controller_may(verbs, &pattern.resource).await
    }

    async fn describe(&self, pattern: &Pattern<'_>, Seen { objects, end }: Seen) -> Failure {
        let id = pattern.object.id();
        let matching: Vec<_> = objects.iter().filter(|object| pattern.miss(object).distance() == 0).cloned().collect();
        let surplus = pattern.step.count.is_some_and(|count| matching.len() > count);
        let nearest = pattern.nearest(&objects).filter(|_| !surplus);
        let what = match (pattern.step.count, &nearest) {
            (Some(0), _) if surplus && !id.name.is_empty() => format!("{id} is there"),
            (Some(count), _) => format!("{} of the kind {} match, not {count},", matching.len(), id.kind),
            (None, Some(_)) if id.name.is_empty() => format!("no {} matches", id.kind),
            (None, Some(_)) => format!("{id} does not match"),
            (None, None) if id.name.is_empty() => format!("there is no such {}", id.kind),
            (None, None) => format!("there is no {id}"),
        };
        let failure = match end {
            End::Hopeless(cause) => cause.ends(&format!("{what} and never will, as")),
            end if self.mode == Mode::Glance || end == End::Lapsed => Failure::new(what.trim_end_matches(',')),
            _ => Failure::new(format!("{what} after {}", self.patience())),
        };
        let (mut lines, mut suspects) = (Vec::new(), Vec::new());
        if let Some((object, miss)) = nearest {
            lines.extend(id.name.is_empty().then(|| format!("the nearest is {}", object.id())));
            lines.extend(miss.diff.iter().map(expected_and_found).chain(miss.remarks));
            suspects.push(object.clone());
        } else if surplus {
            lines.extend(matching.iter().take(5).map(|object| format!("{} matches", object.id())));
        } else {
            // What should have caused the object is among those that the scenario made.
            suspects = self.context.made().await;
        }
        if self.mode != Mode::Glance {
            lines.push(self.world.explain(&suspects, false).await);
        }
        failure.observed(lines.join("\n").trim())
    }
}

pub fn expected_and_found(change: &Change) -> String {
    let show = |value: &Option<serde_json::Value>| {
        value.as_ref().map_or("nothing".into(), |value| clip(&value.to_string(), 120))
    };
    format!("{}: expected {}, found {}", change.field(), show(&change.before), show(&change.after))
}
