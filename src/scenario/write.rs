//! The steps that write: `apply`, `patch`, `delete`, and `reject`, which only tries to.

use kube::api::ListParams;
use serde_json::{Value, json};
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
    client::{Api, ApiError, Reply, WriteOptions},
    evidence::{Resource, runtime::Cause, scenario::Failure},
    host::timeouts,
    model::{Object, ObjectId, rbac},
    suite::step::{Delete, Patch, Reject, Subject},
};

impl Attempt<'_, '_> {
    pub async fn apply(&mut self, subject: Subject<'_>) -> Result<(), Stop> {
        let mut unchecked = false;
        for json in self.written(subject)? {
            let object = self.place_when_served(json).await?;
            let (reply, stand_in) = self.world.watched(put(&self.world.api, &object, false)).await;
            unchecked |= stand_in;
            let reply = self.accepted(&object, reply, stand_in)?;
            self.result = json!({"object": reply.object.json()});
            if reply.created {
                self.context.history().made.push((reply.object, self.record.source.clone()));
            }
        }
        if unchecked { Err(self.reached_stand_in()) } else { Ok(()) }
    }

    pub async fn patch(&mut self, step: &Patch) -> Result<(), Stop> {
        let mut unchecked = false;
        for json in self.written(step.subject())? {
            let (_, object) = self.place(json).await?;
            named(&object)?;
            let (reply, stand_in) = self.world.watched(self.world.patch(&object, step.subresource.as_deref())).await;
            unchecked |= stand_in;
            let Reply { object: patched, warnings: dropped, .. } = self.accepted(&object, reply, stand_in)?;
            self.result = json!({"object": patched.json()});
            if !dropped.is_empty() {
                let failure = Failure::new(format!("a part of the patch to {} has no effect", object.id()));
                return Err(failure.observed(dropped.join("\n")).into());
            }
        }
        if unchecked { Err(self.reached_stand_in()) } else { Ok(()) }
    }

    pub async fn delete(&mut self, step: &Delete) -> Result<(), Stop> {
        let mut unchecked = None;
        for json in self.written(step.subject())?.into_iter().rev() {
            let (resource, object) = self.place(json).await?;
            let mut going = Vec::new();
            for live in self.world.to_delete(step, &resource, &object).await? {
                let (reply, stand_in) = self.world.watched(self.world.api.delete(&live, WriteOptions::default())).await;
                self.accepted(&live, reply, stand_in)?;
                self.context.history().deleted.push(live.id().clone());
                if stand_in {
                    unchecked = Some(self.reached_stand_in());
                }
                match !self.world.runs_pods() && live.has_foreign_finalizer() {
                    true => unchecked = Some(self.waits_on_controller()),
                    false => going.push(live),
                }
            }
            self.until_gone(&resource, &going).await?;
        }
        unchecked.map_or(Ok(()), Err)
    }

    async fn until_gone(&self, resource: &Resource, going: &[Object]) -> Result<(), Stop> {
        for live in going {
            // A controller may make a new one of that name at once.
            let gone = |objects: &[Object]| objects.iter().all(|other| other.uid() != live.uid());
            let seen = self.wait(&Watched::one(resource, live), self.deadline, &gone).await?;
            if seen.end != End::Done {
                let finalizers =
                    seen.objects.iter().map(|left| format!("finalizers: {}", left.at("/metadata/finalizers").value));
                let observed: Vec<_> = finalizers.chain([self.world.explain(&seen.objects, false).await]).collect();
                let failure = Failure::new(format!("{} is still there after {}", live.id(), self.patience()));
                return Err(failure.observed(observed.join("\n").trim()).into());
            }
        }
        Ok(())
    }

    /// The other user that a `reject` step names.
    fn impersonated(&self, step: &Reject) -> Result<Option<Api>, Stop> {
        let account =
            step.account.as_deref().map(|name| name.split_once('/').unwrap_or((&self.context.namespace, name)));
        let user = account
            .map(|(namespace, name)| rbac::user_of(&ObjectId::core("ServiceAccount", namespace, name)))
            .or(step.as_user.clone());
        user.map(|user| self.world.api.as_user(&user, &step.as_groups)).transpose().map_err(Stop::mistake)
    }

    pub async fn reject(&mut self, step: &Reject) -> Result<(), Stop> {
        let (mut unchecked, other) = (false, self.impersonated(step)?);
        let _disturbing = self.world.cluster.disturb(Cause::BadRequest);
        for json in self.written(step.subject())? {
            let (resource, object) = self.place(json).await?;
            // An apply takes the right to patch, which a user who may create need not have.
            let is_new = other.is_some()
                && !object.name().is_empty()
                && self.world.api.get(&resource, object.namespace(), object.name()).await?.is_none();
            let api = other.as_ref().unwrap_or(&self.world.api);
            let send = async {
                if is_new {
                    api.create(&object, WriteOptions { dry_run: true, ..WriteOptions::default() }).await
                } else {
                    put(api, &object, true).await
                }
            };
            let (reply, stand_in) = self.world.watched(send).await;
            self.result = json!({"message": reply.as_ref().err().map(ToString::to_string)});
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
                Err(error) if error.is_forbidden() && error.to_string().contains("cannot impersonate") => {
                    return Err(error.into());
                }
                Err(error) => {
                    let slip = slip(&object, &error).filter(|_| other.is_none() || !error.is_forbidden());
                    let why = match (wanted, slip) {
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

async fn put(api: &Api, object: &Object, dry_run: bool) -> Result<Reply, ApiError> {
    let options = WriteOptions { dry_run, force: true, ..WriteOptions::default() };
    if object.at("/metadata/name").exists() {
        api.apply(object, options).await
    } else {
        api.create(object, options).await
    }
}

impl World<'_> {
    /// Merges an object's fields into the live one. The reply's warnings are those on the fields that were dropped.
    pub async fn patch(&self, object: &Object, subresource: Option<&str>) -> Result<Reply, ApiError> {
        let (options, status) = (WriteOptions::default(), &object.json()["status"]);
        let mut reply = match subresource {
            None => self.api.patch(object, object.json(), options).await?,
            Some(name) => {
                // A subresource may be of another kind, as a Scale is.
                let mut fields = object.json().as_object().cloned().unwrap_or_default();
                fields.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
                self.api.patch_subresource(object, name, &fields.into(), options).await?
            }
        };
        // Most kinds take their status only through a subresource, and ignore it here without a word.
        if subresource.is_none() && !mismatches(status, &reply.object.json()["status"]).is_empty() && !status.is_null()
        {
            match self.api.patch_status(object, status, options).await {
                Err(error) if error.is_absent() => reply.warnings.push("unknown field \"status\"".into()),
                second => {
                    let second = second?;
                    reply = Reply { warnings: [reply.warnings, second.warnings].concat(), ..second };
                }
            }
        }
        reply.warnings.retain(|warning| warning.starts_with("unknown field"));
        reply.warnings.dedup();
        Ok(reply)
    }

    /// The live objects that one object of a `delete` step stands for.
    pub async fn to_delete(&self, step: &Delete, resource: &Resource, object: &Object) -> Result<Vec<Object>, Stop> {
        let Some(selector) = &step.selector else {
            named(object)?;
            return Ok(Vec::from_iter(self.api.get(resource, object.namespace(), object.name()).await?));
        };
        let mut found =
            match self.api.list(resource, object.namespace(), &ListParams::default().labels(&selector.0)).await {
                Err(error) if error.code() == Some(400) => return Err(Stop::mistake(error)),
                listing => listing?.objects,
            };
        found.retain(|live| object.name().is_empty() || live.name() == object.name());
        Ok(found)
    }
}

fn named(object: &Object) -> Result<(), Stop> {
    let unnamed = || Stop::Mistake(format!("the {} needs a `metadata.name`", object.id().kind));
    object.at("/metadata/name").str().map(drop).ok_or_else(unnamed)
}
