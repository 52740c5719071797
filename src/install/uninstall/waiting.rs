//! Waiting for what was deleted to go.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    client::{WriteOptions, answer},
    host::timeouts,
    install::{
        InstallError, Prepared, Target,
        readiness::terminating::{self, complaints, is_container, is_held, is_in_grace},
    },
    model::{
        Lineage, Object, ObjectId, Objects,
        rbac::{self, Request},
    },
};

pub struct Waiting<'t> {
    target: &'t Target<'t>,
    pub stack: Objects,
    /// The cluster before the uninstall.
    pub before: Objects,
    /// What the harness has deleted.
    pub deleted: Objects,
    /// Objects whose finalizers it has removed, since their controller does not run.
    pub released: Vec<ObjectId>,
    /// What its controller has had time enough to finalize.
    given_up: BTreeSet<ObjectId>,
    /// The namespaces that were told to look again.
    nudged: BTreeSet<ObjectId>,
    /// No pod's grace period is waited for beyond this.
    end_of_grace: Instant,
}

impl<'t> Waiting<'t> {
    pub fn new(target: &'t Target<'t>, stages: &[Prepared], held: Vec<ObjectId>) -> Self {
        let stack = Prepared::objects_of(stages);
        let (before, given_up) = (target.cache.objects(), held.into_iter().collect());
        let (end_of_grace, (deleted, released, nudged)) =
            (Instant::now() + Prepared::longest_timeout(stages), Default::default());
        Self { target, stack, before, deleted, released, given_up, nudged, end_of_grace }
    }

    /// Waits, while the controllers are still there, for the custom resources that were deleted, and with pods for
    /// all that goes with them or with a scenario and has a finalizer. Returns all that a finalizer has held so far.
    pub async fn until_finalized(&mut self) -> Result<Vec<Object>, InstallError> {
        let (target, runs_pods) = (self.target, self.target.cluster.runs_pods());
        let awaited = |waiting: &Self, live: &Objects| {
            let mut awaited = if runs_pods { terminating::doomed(live) } else { Vec::new() };
            awaited.retain(Object::has_foreign_finalizer);
            awaited.extend(live.iter().filter(|o| !o.id().is_built_in() && waiting.was_deleted(o)).cloned());
            let (foreign, lineage) = (target.inventory.foreign(live), Lineage::new(&waiting.stack, live));
            // What belongs to an object that does not go is never deleted.
            let is_given_up = |object: &Object| lineage.line(object).any(|o| waiting.given_up.contains(o.id()));
            awaited.retain(|object| !is_given_up(object) && !foreign.contains(object.id()));
            awaited
        };
        let left = self.until_gone(if runs_pods { timeouts().finalizer } else { timeouts().reaction }, awaited).await?;
        self.given_up.extend(left.iter().map(|object| object.id().clone()));
        Ok(self.given_up.iter().filter_map(|id| target.cache.get(id)).filter(is_held).collect())
    }

    /// Waits for what was deleted and for its dependents, and returns what stays.
    pub async fn until_all_gone(&mut self, to_the_end: bool) -> Result<Vec<Object>, InstallError> {
        let (target, start, runs_pods) = (self.target, Instant::now(), self.target.cluster.runs_pods());
        let awaited = |waiting: &Self, live: &Objects| {
            let (mut going, foreign) = (waiting.going(live), target.inventory.foreign(live));
            // Pods may undo or redo a part of the uninstall as they end.
            let awaits_pods = runs_pods && start.elapsed() < timeouts().pod_exit;
            if !to_the_end && terminating::is_unobstructed(live, &foreign) {
                going.retain(|object| (awaits_pods && object.is("Pod")) || !terminating::is_routine(object, live));
            }
            if !to_the_end && !awaits_pods {
                going.retain(|object| !terminating::waits_only_for_pods(object, live, Timestamp::now()));
            }
            going
        };
        let patience = if runs_pods { timeouts().pod_exit } else { timeouts().reaction };
        if !runs_pods {
            // A garbage collector stops for 30 s over a kind that is removed before it could list it. Where no pods
            // run, an install is short enough for that, so it is started, or started again, once the kinds are gone.
            let deleted = |waiting: &Self, live: &Objects| {
                awaited(waiting, live).into_iter().filter(|o| o.is_deleted() || waiting.was_deleted(o)).collect()
            };
            let left = self.until_gone(patience, deleted).await?;
            if !left.is_empty() {
                return Ok(left);
            }
            if !target.cache.wait(timeouts().silence).until(|| awaited(self, &target.cache.objects()).is_empty()).await
            {
                target.cluster.restart_controllers().await?;
            }
        }
        self.until_gone(patience, awaited).await
    }

    fn was_deleted(&self, object: &Object) -> bool {
        self.deleted.get(object.id()).is_some_and(|old| old.uid() == object.uid() || rbac::is_aggregated(old))
    }

    /// What is on its way out: deleted, or left to the garbage collector.
    fn going(&self, live: &Objects) -> Vec<Object> {
        let gone: BTreeSet<_> = self.before.iter().filter(|o| !live.contains(o.id())).map(Object::uid).collect();
        let (foreign, lineage) = (self.target.inventory.foreign(live), Lineage::new(&self.stack, live));
        let is_orphan =
            |object: &Object| object.owners().next().is_some() && object.owners().all(|uid| gone.contains(uid));
        let is_going = |object: &&Object| {
            let is_collected = is_orphan(object) || (object.is("Pod") && lineage.line(object).any(is_orphan));
            !foreign.contains(object.id())
                && !object.is_of_harness()
                && (object.is_deleted() || is_collected || self.was_deleted(object))
        };
        live.iter().filter(is_going).cloned().collect()
    }

    /// Waits until `pick` finds nothing, or nothing more goes. Returns what it then finds.
    async fn until_gone(
        &mut self,
        for_finalizers: Duration,
        pick: impl Fn(&Self, &Objects) -> Vec<Object>,
    ) -> Result<Vec<Object>, InstallError> {
        let mut wait = self.target.cache.wait(Duration::MAX);
        let (mut moved, mut fewest) = (Instant::now(), usize::MAX);
        loop {
            let (looked, live) = (Instant::now(), self.target.cache.objects());
            let left = pick(self, &live);
            // A namespace that is being emptied makes progress too.
            let remaining = live.len() - live.of_kind("Event").count();
            let is_ending = || live.of_kind("Pod").any(|pod| is_in_grace(pod, Timestamp::now()));
            if remaining < fewest || (looked < self.end_of_grace && !left.iter().any(is_held) && is_ending()) {
                (moved, fewest) = (looked, remaining.min(fewest));
            }
            for object in &left {
                self.help_along(object, &live).await?;
            }
            let patience = match self.target.cluster.runs_pods() {
                _ if left.iter().any(is_held) && left.iter().all(|o| is_container(o) || is_held(o)) => for_finalizers,
                false if left.iter().all(|o| is_held(o) || complaints(o).next().is_some()) => timeouts().back_off,
                _ => timeouts().deletion,
            };
            if left.is_empty() || looked >= moved + patience {
                return Ok(left);
            }
            wait.again().await;
        }
    }

    /// The aggregation controller may write a role anew just after it was deleted. That is Kubernetes' own race.
    pub async fn delete_revived_roles(&self) -> Result<(), InstallError> {
        for role in self.deleted.of_kind("ClusterRole").filter(|role| rbac::is_aggregated(role)) {
            if let Some(revived) = self.target.cache.get(role.id()).filter(|now| now.uid() != role.uid()) {
                _ = answer(self.target.api.delete(&revived, WriteOptions::default()).await)?;
            }
        }
        Ok(())
    }

    async fn help_along(&mut self, object: &Object, live: &Objects) -> Result<(), InstallError> {
        let (api, id, options) = (&self.target.api, object.id(), WriteOptions::default());
        if self.before.get(id).is_some_and(rbac::is_aggregated) && !object.is_deleted() {
            // The aggregation controller can write back the rules of a role that it had read before the deletion.
            _ = answer(api.delete(object, options).await)?;
        } else if !self.target.cluster.runs_pods() && is_held(object) && !self.released.contains(id) {
            let resource = rbac::resource_of(&self.before, id);
            let may = |verb| Request::new(verb, &id.group, &resource).on(id);
            let powers = rbac::Powers::of(&self.before, &self.before);
            if powers.allow(may("update")) || powers.allow(may("patch")) {
                self.released.push(id.clone());
                _ = answer(api.patch(object, &json!({"metadata": {"finalizers": null}}), options).await)?;
            }
        } else if terminating::may_wait_for_pods(object)
            && terminating::has_pods(object, &self.before)
            && !terminating::has_pods(object, live)
            && self.nudged.insert(id.clone())
        {
            // The namespace controller sleeps for half the longest grace period, unless the namespace changes.
            let nudge = json!({"metadata": {"annotations": {"shakedown/pods": "gone"}}});
            _ = answer(api.patch(object, &nudge, options).await)?;
        }
        Ok(())
    }
}
