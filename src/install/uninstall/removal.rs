//! The order in which a stack is deleted, and the evidence of that.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{aftermath, waiting::Waiting};
use crate::{
    client::{WriteOptions, answer},
    evidence::install::{Failure, Refusal, Uninstall},
    host::timeouts,
    install::{
        InstallError, Prepared, Target,
        installer::{self, is_interceptor},
        readiness::terminating,
    },
    model::{Object, ObjectId, Objects, Phase},
    provider::Mode,
};

pub struct Removal<'t> {
    target: &'t Target<'t>,
    waiting: Waiting<'t>,
    evidence: Uninstall,
}

impl<'t> Removal<'t> {
    /// Deletes the stages, the last first. `held` is what has been waited for in vain already.
    pub async fn begin(target: &'t Target<'t>, stages: &[Prepared], held: Vec<ObjectId>) -> Result<Self, InstallError> {
        // The scenarios have just deleted their objects.
        target.inventory.refresh().await?;
        let mode = target.cluster.guard().map(|guard| (guard, guard.switch(Mode::Spare)));
        let waiting = Waiting::new(target, stages, held);
        if target.cluster.runs_pods() && waiting.before.iter().any(has_custom_owner) {
            target.cluster.restart_controllers().await?;
        }
        let mut removal = Self { target, waiting, evidence: Uninstall::default() };
        for (index, prepared) in stages.iter().enumerate().rev() {
            target.progress.stage(format!("uninstall: {}", prepared.stage.name));
            removal.remove(index, prepared).await?;
        }
        let is_marked =
            |old: &Object| target.cache.get(old.id()).is_none_or(|now| now.is_deleted() || now.uid() != old.uid());
        target.cache.wait(timeouts().propagation).until(|| removal.waiting.deleted.iter().all(is_marked)).await;
        target.api.forget_kinds();
        mode.inspect(|(guard, earlier)| _ = guard.switch(*earlier));
        Ok(removal)
    }

    /// Waits for what was deleted, and tells what stays. Unless `to_the_end`, what is certain to go is not waited for.
    pub async fn outcome(&mut self, to_the_end: bool) -> Result<Uninstall, InstallError> {
        let target = self.target;
        let left = self.waiting.until_all_gone(to_the_end).await?;
        let (live, mut evidence) = (target.cache.objects(), self.evidence.clone());
        let (slow, stuck): (Vec<_>, Vec<_>) =
            left.into_iter().partition(|object| terminating::waits_only_for_pods(object, &live, Timestamp::now()));
        evidence.slow = slow.iter().map(|object| object.id().clone()).collect();
        let is_new = |object: &ObjectId| !self.evidence.stuck.iter().any(|known| known.object == *object);
        evidence.stuck.extend(terminating::causes(&stuck).into_iter().filter(|cause| is_new(&cause.object)));
        evidence.released.clone_from(&self.waiting.released);
        let foreign = target.inventory.foreign(&live);
        let remains = |object: &&Object| !foreign.contains(object.id()) && !object.is("Event");
        evidence.remaining = live.iter().filter(remains).map(less_content_if_deleted).collect();
        aftermath::release_leases(target, &self.waiting.stack, &self.waiting.before).await?;
        evidence.pod_refusal = aftermath::pod_refusal(target, &evidence.remaining).await?;
        target.inventory.read_writers().await?;
        Ok(evidence)
    }

    async fn remove(&mut self, index: usize, prepared: &Prepared) -> Result<(), InstallError> {
        let (target, none) = (self.target, Objects::default());
        if prepared.is_users_release {
            self.evidence.spared.extend(prepared.stage.objects.iter().map(|object| object.id().clone()));
            return Ok(());
        }
        self.await_finalizers().await?;
        let teardown = installer::of(target, prepared, &none, Phase::Uninstall).uninstall(prepared).await?;
        self.evidence.failures.extend(teardown.failure.map(|output| Failure { stage: index, output, healed: false }));
        if prepared.release.is_some() || prepared.spec.uninstall.is_some() {
            target.inventory.refresh().await?;
        }
        let foreign = target.inventory.foreign(&target.cache.objects());
        let (found, own): (Vec<_>, Vec<_>) = teardown.objects.iter().partition(|object| foreign.contains(object.id()));
        if let Some(guard) = target.cluster.guard() {
            self.evidence.spared.extend(found.iter().map(|object| object.id().clone()).chain(guard.spared()));
        }
        let own = own.iter().filter_map(|object| target.cache.get(object.id()));
        // Custom resources go while their controller and webhook are still there to see them off.
        let (custom, rest): (Vec<_>, Vec<_>) = own.partition(|object| !object.id().is_built_in());
        let (interceptors, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(is_interceptor);
        let (crds, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|o| o.is("CustomResourceDefinition"));
        if !custom.is_empty() {
            self.delete(&custom, index).await?;
            self.await_finalizers().await?;
        }
        self.delete(&interceptors, index).await?;
        self.delete(&rest, index).await?;
        // The server is busy with each deleted CRD for long after it has answered, so they go last.
        if !crds.is_empty() {
            self.waiting.delete_revived_roles().await?;
        }
        self.delete(&crds, index).await
    }

    async fn delete(&mut self, objects: &[Object], stage: usize) -> Result<(), InstallError> {
        let delete = async |object| answer(self.target.api.delete(object, WriteOptions::default()).await);
        let has_crds = objects.iter().any(|object| object.is("CustomResourceDefinition"));
        let at_once = if has_crds && self.target.cluster.guard().is_none() { 64 } else { 4 };
        let replies: Vec<_> = stream::iter(objects).map(&delete).buffered(at_once).try_collect().await?;
        let spared = self.target.cluster.guard().map(|guard| guard.spared()).unwrap_or_default();
        for (object, reply) in objects.iter().zip(replies) {
            let id = object.id().clone();
            match reply {
                Ok(()) if spared.contains(&id) => _ = self.evidence.spared.insert(id),
                Ok(()) => self.waiting.deleted.push(object.clone()),
                Err(status) => self.evidence.refusals.push(Refusal { object: id, stage, status, healed: false }),
            }
        }
        Ok(())
    }

    /// Once its webhook is gone a controller may get through, which hides what users meet. So denials are noted now.
    async fn await_finalizers(&mut self) -> Result<(), InstallError> {
        let mut held = self.waiting.until_finalized().await?;
        held.retain(|object| !self.evidence.denials.iter().any(|(id, _)| id == object.id()));
        let log = if held.is_empty() { None } else { self.target.cluster.audit_log().await? };
        let refusals = log.unwrap_or_default().refusals;
        for object in held {
            if let Some(entry) = terminating::denial(&object, &self.waiting.before, &refusals) {
                self.evidence.denials.push((object.id().clone(), entry.clone()));
                self.evidence.stuck.extend(terminating::causes(&[object]));
            }
        }
        Ok(())
    }
}

fn less_content_if_deleted(object: &Object) -> Object {
    let json = || ["apiVersion", "kind", "metadata"].into_iter().map(|key| (key, object.json()[key].clone())).collect();
    if object.is_deleted() { Object::new(json()) } else { object.clone() }
}

fn has_custom_owner(object: &Object) -> bool {
    let mut owners = object.at("/metadata/ownerReferences").items();
    owners.any(|owner| ObjectId::group_of(owner.get("apiVersion").text()).contains('.'))
}
