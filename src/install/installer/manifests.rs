//! Installs rendered manifests as kubectl does: in the order of the files, and on past each refusal.

use std::collections::BTreeSet;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};

use super::{
    Attempt, StageInstaller, api, batches, command,
    definition::Teardown,
    kubectl,
    prerequisites::{self, custom_kinds, kind_of},
};
use crate::{
    client::{WriteOptions, answer},
    evidence::install::{Intervention, Workaround},
    install::{InstallError, Prepared, Target},
    model::{ApplyMode, Object, ObjectId, Objects},
};

pub struct Manifests<'t> {
    pub target: &'t Target<'t>,
    pub stack: &'t Objects,
    pub mode: ApplyMode,
}

impl Manifests<'_> {
    pub async fn send(&self, objects: &Objects, mut sent_ahead: BTreeSet<ObjectId>) -> Result<Attempt, InstallError> {
        let Self { target, stack, mode } = *self;
        let interventions = prerequisites::create_namespaces(target, objects.iter(), stack).await?;
        let mut attempt = Attempt { interventions, ..Attempt::default() };
        let awaiting = self.awaiting_crd(objects, &sent_ahead).await?;
        for (index, batch) in batches::of(objects, |id| awaiting.contains(id)).iter_mut().enumerate() {
            batch.retain(|object| !sent_ahead.remove(object.id()));
            if index > 0 {
                target.cluster.stand_ins_settled().await?;
                let awaiting = batch.iter().filter(|object| awaiting.contains(object.id()));
                let crds = BTreeSet::from_iter(awaiting.filter_map(|o| Some(objects.definition_of(o.id())?.id())));
                prerequisites::until_served(target, &Vec::from_iter(crds)).await?;
            }
            match mode {
                ApplyMode::ClientSide => kubectl::send(target, batch, &mut attempt).await?,
                _ => api::send(target, batch, mode, &mut attempt).await?,
            }
        }
        let refused: BTreeSet<_> = attempt.refusals.iter().filter(|r| r.1.is_kind_unknown()).map(|r| &r.0).collect();
        let helped = awaiting.iter().filter(|id| !refused.contains(id));
        attempt.interventions.extend(helped.map(|id| Intervention::new(id, Workaround::WaitedForCrd)));
        target.inventory.known.lock().made_namespaces.retain(|namespace| !objects.contains(namespace));
        Ok(attempt)
    }

    /// kubectl looks every kind up before it sends the first object, so it fails on these however fast the server is.
    async fn awaiting_crd(
        &self,
        objects: &Objects,
        sent_ahead: &BTreeSet<ObjectId>,
    ) -> Result<BTreeSet<ObjectId>, InstallError> {
        let mut unknown = BTreeSet::new();
        for kind in custom_kinds(objects) {
            let id = ObjectId::new(ObjectId::group_of(&kind.0), &kind.1, "", "");
            let Some(crd) = objects.definition_of(&id) else { continue };
            if sent_ahead.contains(crd.id()) || answer(self.target.api.resource(&kind.0, &kind.1).await)?.is_err() {
                unknown.insert(kind);
            }
        }
        Ok(objects.iter().filter(|object| unknown.contains(&kind_of(object))).map(|o| o.id().clone()).collect())
    }
}

#[async_trait(?Send)]
impl StageInstaller for Manifests<'_> {
    async fn install(
        &self,
        prepared: &mut Prepared,
        only: Option<&BTreeSet<ObjectId>>,
    ) -> Result<Attempt, InstallError> {
        let is_due = |object: &Object| only.is_none_or(|only| only.contains(object.id()));
        let due: Vec<_> = prepared.stage.objects.iter().map(is_due).collect();
        prerequisites::place(self.target, prepared).await?;
        let objects = prepared.stage.objects.iter().zip(due).filter_map(|(o, is_due)| is_due.then_some(o)).collect();
        self.send(&objects, std::mem::take(&mut prepared.sent_ahead)).await
    }

    async fn uninstall(&self, prepared: &Prepared) -> Result<Teardown, InstallError> {
        command::uninstall(self.target, prepared).await
    }

    async fn foresee(&self, prepared: &mut Prepared) -> Result<Option<String>, InstallError> {
        prerequisites::place(self.target, prepared).await?;
        let options = WriteOptions { force: true, ..WriteOptions::default() };
        let apply = async |object| answer(self.target.api.apply(object, options).await).map(drop);
        let objects = prepared.stage.objects.iter().filter(|_| self.mode != ApplyMode::Create);
        stream::iter(objects).map(&apply).buffer_unordered(8).try_collect::<()>().await?;
        Ok(None)
    }
}
