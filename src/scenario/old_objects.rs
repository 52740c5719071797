//! Whether the objects that were made under the previous release still work after the upgrade.

use serde_json::json;

use super::{
    context::{Attempt, Context, Mode},
    error::{ScenarioError, Stop},
    matching,
    shallow::is_beyond_depth,
    wait::{End, Watched},
};
use crate::{
    client::WriteOptions,
    evidence::scenario::{Failure, OldObject, StepOutcome, StepRecord},
    host::timeouts,
    model::{Object, Source},
};

fn is_ready(object: &Object) -> bool {
    (object.has_condition("Ready") || object.has_condition("Available"))
        && matching::stale_generation(object, object).is_none()
}

impl Context<'_> {
    /// What the scenario has made and is still there, each with the step that made it.
    pub async fn standing(&self) -> Vec<(Object, Option<Source>)> {
        let made = self.history().made.clone();
        let mut standing = Vec::new();
        for (object, source) in made {
            let live = self.world.refreshed(&[object]).await.pop();
            standing.extend(live.filter(|live| !live.is_deleted()).map(|live| (live, source)));
        }
        standing
    }

    pub async fn examine(&self, old: &Object, source: Option<Source>) -> Result<OldObject, ScenarioError> {
        let record = StepRecord { title: format!("edit {}", old.id()), ..StepRecord::default() };
        let attempt = Attempt::new(self, record, Mode::Again, timeouts().pod_start);
        let outcome = match attempt.examine(old).await {
            Ok(()) => StepOutcome::Passed,
            Err(Stop::Failed(failure)) => StepOutcome::Failed(failure),
            Err(Stop::NotChecked(reason) | Stop::Mistake(reason)) => StepOutcome::NotChecked(reason),
            Err(Stop::Abort(error)) => return Err(error),
        };
        Ok(OldObject { id: old.id().clone(), source, outcome })
    }
}

impl Attempt<'_, '_> {
    async fn examine(&self, old: &Object) -> Result<(), Stop> {
        let (api, id) = (&self.world.api, old.id());
        let resource = self.world.kind(&format!("{}.{}", id.kind, id.group)).await.map_err(|stop| match stop {
            Stop::Failed(_) => Stop::failed("is of a kind that is no longer served"),
            other => other,
        })?;
        let live = api
            .get(&resource, &id.namespace, &id.name)
            .await
            .map_err(|error| Stop::refused("cannot be read", error))?;
        let live = live.ok_or_else(|| Stop::failed("is gone"))?;

        if is_ready(old) {
            let watched = Watched { needs_pods: true, ..Watched::one(&resource, &live) };
            let seen = self.wait(&watched, self.deadline, &|objects| objects.iter().any(is_ready)).await?;
            if seen.end != End::Done {
                return Err(Failure::new("is no longer ready")
                    .observed(self.world.explain(&seen.objects, false).await)
                    .into());
            }
        }

        let dry_run = WriteOptions { dry_run: true, ..WriteOptions::default() };
        let edit = json!({"metadata": {"annotations": {"shakedown/edited": "true"}}});
        let (edited, edit_unchecked) = self.world.watched(api.patch(&live, &edit, dry_run)).await;
        let (deleted, deletion_unchecked) = self.world.watched(api.delete(&live, dry_run)).await;
        for (result, summary) in [(edited.map(drop), "cannot be edited"), (deleted, "cannot be deleted")] {
            result.map_err(|error| match error.to_string() {
                words if words.contains("does not support dry run") => Stop::NotChecked(format!("{id}: {words}")),
                _ if is_beyond_depth(&error) => self.reached_stand_in(),
                _ => Stop::refused(summary, error),
            })?;
        }
        if edit_unchecked || deletion_unchecked { Err(self.reached_stand_in()) } else { Ok(()) }
    }
}
