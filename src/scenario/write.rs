//! The steps that write: `apply`, `patch`, `delete`, and `reject`, which only tries to.

use serde_json::Value;
use tokio::time::Instant;

use super::{
    context::{Attempt, World},
    error::Stop,
    matching::mismatches,
    shallow::{is_beyond_depth, is_failed_call},
    slip::slip,
    wait::{End, Watched},
};
use crate::{
    client::{ApiError, Reply, WriteOptions},
    evidence::scenario::Failure,
    host::timeouts,
    model::Object,
    suite::step::{Reject, Subject},
};

impl Attempt<'_, '_> {
    pub async fn apply(&mut self, subject: Subject<'_>) -> Result<(), Stop> {
        let mut unchecked = false;
        for json in self.written(subject)? {
            let object = self.place_when_served(json).await?;
            let (reply, stand_in) = self.world.watched(self.put(&object, false)).await;
            unchecked |= stand_in;
            let reply = self.accepted(&object, reply, stand_in)?;
            if reply.created {
                self.context.history().made.push((reply.object, self.record.source.clone()));
            }
        }
        if unchecked { Err(self.reached_stand_in()) } else { Ok(()) }
    }

    pub async fn patch(&mut self, subject: Subject<'_>) -> Result<(), Stop> {
        let mut unchecked = false;
        for json in self.written(subject)? {
            let (_, object) = self.place(json).await?;
            named(&object)?;
            let (reply, stand_in) = self.world.watched(self.world.patch(&object)).await;
            unchecked |= stand_in;
            let dropped = self.accepted(&object, reply, stand_in)?;
            if !dropped.is_empty() {
                let failure = Failure::new(format!("a part of the patch to {} has no effect", object.id()));
                return Err(failure.observed(dropped.join("\n")).into());
            }
        }
        if unchecked { Err(self.reached_stand_in()) } else { Ok(()) }
    }

    pub async fn delete(&mut self, subject: Subject<'_>) -> Result<(), Stop> {
        let mut unchecked = None;
        for json in self.written(subject)?.into_iter().rev() {
            let (resource, object) = self.place(json).await?;
            named(&object)?;
            let Some(live) = self.world.api.get(&resource, object.namespace(), object.name()).await? else { continue };
            let (reply, stand_in) = self.world.watched(self.world.api.delete(&live, WriteOptions::default())).await;
            self.accepted(&live, reply, stand_in)?;
            self.context.history().deleted.push(live.id().clone());
            if stand_in {
                unchecked = Some(self.reached_stand_in());
            }
            if !self.world.runs_pods() && live.has_foreign_finalizer() {
                unchecked = Some(self.waits_on_controller());
                continue;
            }
            // A controller may make a new one of that name at once.
            let gone = |objects: &[Object]| objects.iter().all(|other| other.uid() != live.uid());
            let seen = self.wait(&Watched::one(&resource, &live), self.deadline, &gone).await?;
            if seen.end != End::Done {
                let finalizers =
                    seen.objects.iter().map(|left| format!("finalizers: {}", left.at("/metadata/finalizers").value));
                let observed: Vec<_> = finalizers.chain([self.world.explain(&seen.objects, false).await]).collect();
                let failure = Failure::new(format!("{} is still there after {}", live.id(), self.patience()));
                return Err(failure.observed(observed.join("\n").trim()).into());
            }
        }
        unchecked.map_or(Ok(()), Err)
    }

    pub async fn reject(&mut self, step: &Reject) -> Result<(), Stop> {
        let mut unchecked = false;
        for json in self.written(step.subject())? {
            let (_, object) = self.place(json).await?;
            let (reply, stand_in) = self.world.watched(self.put(&object, true)).await;
            unchecked |= stand_in;
            let id = object.id();
            let wanted = step.message.as_deref();
            match reply {
                Err(error @ ApiError::Unreachable(_)) => return Err(error.into()),
                _ if stand_in => {}
                Ok(_) => return Err(Stop::failed(format!("{id} must be refused, and is admitted"))),
                Err(error) if is_failed_call(&error) => {
                    let failure = Failure::new(format!("{id} is not judged, since a webhook cannot be called"));
                    return Err(Failure { unanswered: true, ..failure.observed(error.to_string()) }.into());
                }
                Err(error) => {
                    let why = match (wanted, slip(&object, &error)) {
                        (Some(wanted), _) if !error.to_string().contains(wanted) => {
                            format!("without the words {wanted:?}")
                        }
                        (wanted, Some(slip)) if !wanted.is_some_and(|wanted| slip.is_meant_by(wanted)) => {
                            slip.why.into()
                        }
                        _ => continue,
                    };
                    return Err(Stop::refused(format!("{id} is refused, but {why}"), error));
                }
            }
        }
        if unchecked { Err(self.reached_stand_in()) } else { Ok(()) }
    }

    async fn put(&self, object: &Object, dry_run: bool) -> Result<Reply, ApiError> {
        let options = WriteOptions { dry_run, force: true, ..WriteOptions::default() };
        if object.at("/metadata/name").exists() {
            self.world.api.apply(object, options).await
        } else {
            self.world.api.create(object, options).await
        }
    }

    /// Turns a refusal into the step's end.
    fn accepted<T>(&self, object: &Object, reply: Result<T, ApiError>, stand_in: bool) -> Result<T, Stop> {
        let mut history = self.context.history();
        if stand_in {
            history.unchecked.push(object.id().clone());
        }
        reply.map_err(|error| match error {
            // The real webhook might have filled in what is missing.
            ApiError::Refused(status) if stand_in && status.lacks_required_field() => self.reached_stand_in(),
            _ if is_beyond_depth(&error) => self.reached_stand_in(),
            _ if error.is_absent() && history.has_gap => self.waits_on_controller(),
            _ => Stop::refused(format!("{} is refused", object.id()), error),
        })
    }

    async fn place_when_served(&mut self, json: Value) -> Result<Object, Stop> {
        let defined =
            self.context.history().made.iter().any(|(made, _)| {
                made.is("CustomResourceDefinition") && *made.at("/spec/names/kind").value == json["kind"]
            });
        let until = Instant::now() + timeouts().propagation;
        loop {
            match self.place(json.clone()).await {
                Err(Stop::Failed(_)) if defined && Instant::now() < until && self.may_retry().await => {}
                placed => return Ok(placed?.1),
            }
        }
    }
}

impl World<'_> {
    /// Merges an object's fields into the live one. Returns the server's words on those that it dropped.
    pub async fn patch(&self, object: &Object) -> Result<Vec<String>, ApiError> {
        let (options, status) = (WriteOptions::default(), &object.json()["status"]);
        let reply = self.api.patch(object, object.json(), options).await?;
        let mut warnings = reply.warnings;
        // Most kinds take their status only through a subresource, and ignore it here without a word.
        if !mismatches(status, &reply.object.json()["status"]).is_empty() && !status.is_null() {
            match self.api.patch_status(object, status, options).await {
                Err(error) if error.is_absent() => warnings.push("unknown field \"status\"".into()),
                reply => warnings.extend(reply?.warnings),
            }
        }
        warnings.retain(|warning| warning.starts_with("unknown field"));
        warnings.dedup();
        Ok(warnings)
    }
}

fn named(object: &Object) -> Result<(), Stop> {
    let unnamed = || Stop::Mistake(format!("the {} needs a `metadata.name`", object.id().kind));
    object.at("/metadata/name").str().map(drop).ok_or_else(unnamed)
}
