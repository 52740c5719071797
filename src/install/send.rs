//! Sends one wave of objects.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use super::{InstallError, Site, error::answer};
use crate::{
    cluster::{ApiError, WriteOptions},
    model::{ApplyMode, Object, ObjectId},
};

/// More only queue up inside the server.
pub const WORKERS: usize = 4;

/// What the server said to one object.
#[derive(Debug)]
pub struct Sent {
    pub object: Object,
    pub refusal: Option<String>,
    pub conflict: Option<String>,
    pub warnings: Vec<String>,
}

impl Sent {
    pub fn new(object: &Object, refusal: Option<String>) -> Self {
        Self { object: object.clone(), refusal, conflict: None, warnings: Vec::new() }
    }
}

impl Site<'_> {
    pub(super) async fn send(&self, objects: &[Object], mode: ApplyMode) -> Result<Vec<Sent>, InstallError> {
        if mode == ApplyMode::ClientSide {
            return self.kubectl_apply(objects).await;
        }
        let sends: Vec<_> = objects
            .iter()
            .enumerate()
            .map(|(index, object)| async move { self.send_one(object, mode).await.map(|sent| (index, sent)) })
            .collect();
        // CRDs all get in line for their turns at once, so that nothing else gets between them.
        let width = if objects.iter().all(is_definition) { objects.len().max(1) } else { WORKERS };
        let mut all: Vec<_> = stream::iter(sends).buffer_unordered(width).try_collect().await?;
        all.sort_by_key(|(index, _)| *index);
        Ok(all.into_iter().map(|(_, sent)| sent).collect())
    }

    async fn send_one(&self, object: &Object, mode: ApplyMode) -> Result<Sent, InstallError> {
        let _turn = if is_definition(object) { self.turns.acquire().await.ok() } else { None };
        let mut sent = Sent::new(object, None);
        sent.conflict = self.ledger().foreseen.remove(object.id());
        let options = WriteOptions { brief: true, force: sent.conflict.is_some(), dry_run: false };
        let mut result = match mode {
            ApplyMode::Create => self.api.create(object, options).await,
            _ => self.api.apply(object, options).await,
        };
        if let Some(words) = conflict_of(&result) {
            sent.conflict = Some(words);
            result = self.api.apply(object, WriteOptions { force: true, ..options }).await;
        }
        match answer(result)? {
            Ok(reply) => sent.warnings = reply.warnings,
            Err(message) => sent.refusal = Some(message),
        }
        Ok(sent)
    }

    /// Waits until the kinds of these objects are served, as far as a CRD on the cluster promises them.
    pub(super) async fn await_kinds(&self, objects: &[Object]) -> Result<(), InstallError> {
        let mut kinds: Vec<_> =
            objects.iter().map(|object| (object.api_version(), object.id().kind.as_str())).collect();
        kinds.sort_unstable();
        kinds.dedup();
        for (api_version, kind) in kinds {
            let id = ObjectId::new(ObjectId::group_of(api_version), kind, "", "");
            let deadline = tokio::time::Instant::now() + Duration::from_secs(30);
            let mut caught_up = false;
            while answer(self.api.resource(api_version, kind).await)?.is_err() && tokio::time::Instant::now() < deadline
            {
                if !std::mem::replace(&mut caught_up, true) {
                    self.cluster.stand_ins_settled().await?;
                    self.recorder.catch_up(|resource| resource.kind == "CustomResourceDefinition").await?;
                }
                if !self.recorder.objects().definition_of(&id).is_some_and(|crd| will_serve(crd, api_version)) {
                    break;
                }
                // Discovery follows the CRD's status a moment later, and sends no event of its own.
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        }
        Ok(())
    }
}

/// The server's words, if an apply was refused over another writer's fields.
pub fn conflict_of<T>(result: &Result<T, ApiError>) -> Option<String> {
    match result {
        Err(ApiError::Refused { code: 409, message, .. }) if message.starts_with("Apply failed") => {
            Some(message.clone())
        }
        _ => None,
    }
}

fn is_definition(object: &Object) -> bool {
    object.is("CustomResourceDefinition")
}

fn will_serve(crd: &Object, api_version: &str) -> bool {
    let version = api_version.rsplit('/').next().unwrap_or_default();
    let mut versions = crd.at("/spec/versions").items();
    versions.any(|entry| entry.get("name").text() == version && entry.get("served").bool() == Some(true))
        && !crd.is_deleted()
        && super::readiness::definition_fault(crd).is_none()
}
