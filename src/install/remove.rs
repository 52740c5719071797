//! Removes a stack as its installer would, and sees what stays.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    InstallError, Prepared, Site,
    departure::{self, complaints, is_container, is_held, is_in_grace},
    error::answer,
    incidental::is_incidental,
    order::{Rank, rank},
};
use crate::{
    cluster::{ClusterError, Mode, WriteOptions},
    evidence::install::{Failure, Refusal, Uninstall},
    model::{
        Lineage, Object, ObjectId, Objects,
        rbac::{self, Request},
        wiring,
    },
};

/// How long nothing may go before the rest counts as stuck. A garbage collector that cannot be restarted needs forty
/// seconds to learn of a kind, and the namespace controller backs off for up to sixty.
const PATIENCE: Duration = Duration::from_secs(100);
/// For a namespace that says what it is waiting for.
const PATIENCE_WITH_CAUSE: Duration = Duration::from_secs(30);
/// For a finalizer while the stack's controllers run.
const PATIENCE_WITH_CONTROLLERS: Duration = Duration::from_secs(60);
/// For a finalizer whose controller is gone, or never ran.
const PATIENCE_WITH_FINALIZERS: Duration = Duration::from_secs(10);
/// Most pods end sooner, and their namespace is then seen to go.
const ENDING: Duration = Duration::from_secs(10);
/// A garbage collector that is at work needs far less.
const COLLECTOR_GRACE: Duration = Duration::from_secs(1);

impl Site<'_> {
    /// `held` is what has been waited for in vain already. Unless `to_the_end`, pods are left to use their grace
    /// period where nothing else stays.
    pub async fn uninstall(
        &self,
        stages: &[Prepared],
        held: Vec<ObjectId>,
        to_the_end: bool,
    ) -> Result<Uninstall, InstallError> {
        if self.has_pods() {
            // The scenarios have just deleted their objects.
            self.live().await?;
        }
        let mode = self.cluster.guard().map(|guard| (guard, guard.switch(Mode::Spare)));
        let mut removal = Removal {
            site: self,
            stack: stages.iter().flat_map(|prepared| &prepared.stage.objects).collect(),
            before: self.recorder.objects(),
            deleted: Objects::default(),
            given_up: held.into_iter().collect(),
            nudged: BTreeSet::new(),
            end_of_grace: Instant::now() + Prepared::longest_timeout(stages),
            evidence: Uninstall::default(),
        };
        if removal.before.iter().any(has_custom_owner) {
            self.restart_collector().await?;
        }
        for (index, prepared) in stages.iter().enumerate().rev() {
            self.progress.stage(format!("uninstall: {}", prepared.stage.name));
            removal.remove(index, prepared).await?;
        }
        self.recorder.catch_up(|_| true).await?;
        let mut stuck = removal.await_all_gone(to_the_end).await?;
        if !to_the_end && stuck.is_empty() && !removal.leftovers().is_empty() {
            // A pod may remove them as it ends, and if none does, the stack is installed again.
            stuck = removal.await_all_gone(true).await?;
        }
        let evidence = removal.conclude(stuck).await?;
        self.api.forget_kinds();
        mode.inspect(|(guard, earlier)| _ = guard.switch(*earlier));
        Ok(Uninstall { pod_refusal: self.pod_refusal().await?, ..evidence })
    }

    async fn restart_collector(&self) -> Result<(), InstallError> {
        match self.cluster.restart_controllers().await {
            Ok(()) | Err(ClusterError::Unsupported { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Tries a pod that every profile admits, so that only something left behind can refuse it.
    async fn pod_refusal(&self) -> Result<Option<String>, InstallError> {
        let security = json!({
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        let pod = Object::new(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "shakedown-after-uninstall", "namespace": "default"},
            "spec": {"containers": [{"name": "idle", "image": "idle:1", "securityContext": security}]},
        }));
        let said = answer(self.api.create(&pod, WriteOptions { dry_run: true, ..WriteOptions::default() }).await)?;
        let left: Vec<_> = self
            .recorder
            .objects()
            .iter()
            .filter(|o| rank(o) == Rank::Interceptor && !is_incidental(o))
            .cloned()
            .collect();
        let foreign = self.foreign(&self.recorder.objects());
        let is_to_blame = |message: &String| {
            let new = left.iter().filter(|object| !foreign.contains(object.id()));
            let mut names =
                new.flat_map(|o| o.at("/webhooks").items().map(|hook| hook.get("name").text()).chain([o.name()]));
            names.any(|name| message.contains(name))
        };
        Ok(said.err().filter(is_to_blame))
    }
}

/// One uninstall as it goes.
struct Removal<'s, 'a> {
    site: &'s Site<'a>,
    stack: Objects,
    before: Objects,
    deleted: Objects,
    /// What its controller has had time enough to finalize.
    given_up: BTreeSet<ObjectId>,
    /// The namespaces that were told to look again.
    nudged: BTreeSet<ObjectId>,
    /// No pod's grace period is waited for beyond this.
    end_of_grace: Instant,
    evidence: Uninstall,
}

impl Removal<'_, '_> {
    async fn remove(&mut self, index: usize, prepared: &Prepared) -> Result<(), InstallError> {
        let site = self.site;
        if site.is_users_release(prepared) {
            self.evidence.spared.extend(prepared.stage.objects.iter().map(|object| object.id().clone()));
            return Ok(());
        }
        self.await_finalizers().await?;
        let (complaint, objects) = match (&prepared.release, &prepared.spec.uninstall) {
            (Some(release), _) => {
                (site.helm_uninstall(prepared, release).await?, prepared.hooks_to_stand_in_for(site.has_pods()))
            }
            (None, Some(line)) => (site.shell(line, prepared).await?, Vec::new()),
            (None, None) => (None, prepared.stage.objects.iter().cloned().collect()),
        };
        self.evidence.failures.extend(complaint.map(|output| Failure { stage: index, output, healed: false }));
        let foreign = site.foreign(&site.recorder.objects());
        if let Some(guard) = site.cluster.guard() {
            let found = objects.iter().map(|object| object.id().clone()).filter(|id| foreign.contains(id));
            self.evidence.spared.extend(found.chain(guard.spared()));
        }
        let own = objects.iter().filter(|object| !foreign.contains(object.id()));
        let own: Vec<_> = own.filter_map(|object| site.recorder.get(object.id())).collect();
        // Custom resources go while their controller and webhook are still there to see them off.
        let (custom, rest): (Vec<_>, Vec<_>) = own.into_iter().partition(|object| !object.id().is_built_in());
        let (interceptors, rest): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|object| rank(object) == Rank::Interceptor);
        if !custom.is_empty() {
            self.delete(&custom, index).await?;
            self.await_finalizers().await?;
        }
        self.delete(&interceptors, index).await?;
        self.delete(&rest, index).await
    }

    async fn delete(&mut self, objects: &[Object], stage: usize) -> Result<(), InstallError> {
        let api = &self.site.api;
        let deletions: Vec<_> = (objects.iter())
            .map(|object| async move {
                answer(api.delete(object, WriteOptions::default()).await).map(|said| (object, said))
            })
            .collect();
        for (object, said) in stream::iter(deletions).buffered(4).try_collect::<Vec<_>>().await? {
            match said {
                Ok(()) if self.site.cluster.guard().is_some_and(|guard| guard.spared().contains(object.id())) => {
                    self.evidence.spared.insert(object.id().clone());
                }
                Ok(()) => self.deleted.push(object.clone()),
                Err(message) => {
                    self.evidence.refusals.push(Refusal { object: object.id().clone(), stage, message, healed: false })
                }
            }
        }
        Ok(())
    }

    /// Waits, while the controllers are still there, for the custom resources that were deleted, and with pods for
    /// all that goes with them or with a scenario and has a finalizer.
    async fn await_finalizers(&mut self) -> Result<(), InstallError> {
        let has_pods = self.site.has_pods();
        let patience = if has_pods { PATIENCE_WITH_CONTROLLERS } else { PATIENCE_WITH_FINALIZERS };
        let awaited = |removal: &Self, live: &Objects| {
            let mut awaited = if has_pods { departure::to_be_finalized(live) } else { Vec::new() };
            awaited.extend(live.iter().filter(|o| !o.id().is_built_in() && removal.is_deleted(o)).cloned());
            let (foreign, lineage) = (removal.site.foreign(live), Lineage::new(&removal.stack, live));
            // What belongs to an object that does not go is never deleted.
            let is_given_up = |object: &Object| lineage.line(object).any(|o| removal.given_up.contains(o.id()));
            awaited.retain(|object| !is_given_up(object) && !foreign.contains(object.id()));
            awaited
        };
        let left = self.await_gone(patience, awaited).await?;
        self.given_up.extend(left.iter().map(|object| object.id().clone()));
        let held: Vec<_> = self.given_up.iter().filter_map(|id| self.site.recorder.get(id)).filter(is_held).collect();
        // Once its webhook is gone a controller may get through, which hides what users meet.
        for object in self.note_denials(&held).await? {
            self.evidence.stuck.extend(departure::causes(&[object]));
        }
        Ok(())
    }

    /// Returns those of the objects for which a denial is new.
    async fn note_denials(&mut self, held: &[Object]) -> Result<Vec<Object>, InstallError> {
        let is_new = |object: &&Object| !self.evidence.denials.iter().any(|(id, _)| id == object.id());
        let new: Vec<_> = held.iter().filter(is_new).collect();
        let log = if new.is_empty() { None } else { self.site.cluster.audit_log().await? };
        let (refusals, mut denied) = (log.unwrap_or_default().refusals, Vec::new());
        for object in new {
            if let Some(entry) = departure::denial(object, &self.before, &refusals) {
                self.evidence.denials.push((object.id().clone(), entry.clone()));
                denied.push(object.clone());
            }
        }
        Ok(denied)
    }

    /// Waits for what was deleted and for its dependents, and returns what stays.
    ///
    /// A garbage collector stops for 30 s over a kind that is removed before it could list it. Where no pods run, an
    /// install is short enough for that, so the collector is started, or started again, once the kinds are gone.
    async fn await_all_gone(&mut self, to_the_end: bool) -> Result<Vec<Object>, InstallError> {
        let (site, start) = (self.site, Instant::now());
        let awaited = |removal: &Self, live: &Objects| {
            let mut going = removal.going(live);
            let is_patient = to_the_end || start.elapsed() < ENDING;
            going.retain(|object| is_patient || !departure::will_go(object, live, Timestamp::now()));
            going
        };
        if !site.has_pods() {
            let on_their_way = |removal: &Self, live: &Objects| {
                let is_on_its_way = |object: &Object| object.is_deleted() || removal.deleted.contains(object.id());
                removal.going(live).into_iter().filter(is_on_its_way).collect()
            };
            if !self.await_gone(PATIENCE_WITH_FINALIZERS, on_their_way).await?.is_empty() {
                return Ok(self.going(&site.recorder.objects()));
            }
            let grace = if site.cluster.collects_garbage() { COLLECTOR_GRACE } else { Duration::ZERO };
            if !site.recorder.until(grace, || self.going(&site.recorder.objects()).is_empty()).await {
                site.restart_collector().await?;
            }
        }
        self.await_gone(PATIENCE_WITH_FINALIZERS, awaited).await
    }

    async fn conclude(mut self, left: Vec<Object>) -> Result<Uninstall, InstallError> {
        let live = self.site.recorder.objects();
        let (slow, stuck): (Vec<_>, Vec<_>) =
            left.into_iter().partition(|object| departure::will_go(object, &live, Timestamp::now()));
        self.evidence.slow = slow.iter().map(|object| object.id().clone()).collect();
        let mut causes = departure::causes(&stuck);
        causes.retain(|new| !self.evidence.stuck.iter().any(|known| known.object == new.object));
        self.evidence.stuck.extend(causes);
        self.evidence.leftovers = self.leftovers();
        self.release_leases(&live).await?;
        Ok(self.evidence)
    }

    /// A lease outlives its holder by up to a minute, which a new pod would have to wait out.
    async fn release_leases(&self, live: &Objects) -> Result<(), InstallError> {
        let lineage = Lineage::new(&self.stack, &self.before);
        let pods: Vec<_> = self.before.of_kind("Pod").filter(|pod| lineage.shipped_ancestor(pod).is_some()).collect();
        let foreign = self.site.foreign(live);
        for lease in live.of_kind("Lease").filter(|lease| !foreign.contains(lease.id())) {
            let holder = lease.at("/spec/holderIdentity").text();
            if pods.iter().any(|pod| holder.split('_').next() == Some(pod.name()) && !live.contains(pod.id())) {
                _ = answer(self.site.api.delete(lease, WriteOptions::default()).await)?;
            }
        }
        Ok(())
    }

    fn leftovers(&self) -> Vec<Object> {
        let going = self.going(&self.site.recorder.objects());
        let refused = self.evidence.refusals.iter().map(|refusal| &refusal.object);
        let excused: BTreeSet<_> = going.iter().map(Object::id).chain(refused).chain(&self.evidence.spared).collect();
        let is_leftover = |object: &&Object| {
            let is_issued = object.is("Secret") && wiring::certificate_for(&self.before, object.id()).is_some();
            let is_held =
                object.id().home().is_some_and(|home| excused.contains(&home)) || object.owners().next().is_some();
            let is_written_back = self.deleted.get(object.id()).is_some_and(is_aggregated);
            !excused.contains(object.id())
                && !is_issued
                && !is_written_back
                && !is_held
                && (self.stack.contains(object.id()) || !self.is_in_own_namespace(object))
        };
        self.site.resulting(&Objects::default()).iter().filter(is_leftover).cloned().collect()
    }

    /// Whether an object lives in a namespace that a scenario is giving up.
    fn is_in_own_namespace(&self, object: &Object) -> bool {
        let home = object.id().home().and_then(|home| self.site.recorder.get(&home));
        home.is_some_and(|home| home.is_of_harness() && home.is_deleted())
    }

    fn is_deleted(&self, object: &Object) -> bool {
        self.deleted.get(object.id()).is_some_and(|old| old.uid() == object.uid() || is_aggregated(old))
    }

    /// What is on its way out: deleted, or left to the garbage collector.
    fn going(&self, live: &Objects) -> Vec<Object> {
        let gone: BTreeSet<_> = self.before.iter().filter(|o| !live.contains(o.id())).map(Object::uid).collect();
        let foreign = self.site.foreign(live);
        let is_going = |object: &&Object| {
            let is_orphan = object.owners().next().is_some() && object.owners().all(|owner| gone.contains(owner));
            !foreign.contains(object.id())
                && !object.is_of_harness()
                && (object.is_deleted() || is_orphan || self.is_deleted(object))
        };
        live.iter().filter(is_going).cloned().collect()
    }

    /// Waits until `pick` finds nothing, or nothing more goes. Returns what it then finds.
    async fn await_gone(
        &mut self,
        with_finalizers: Duration,
        pick: impl Fn(&Self, &Objects) -> Vec<Object>,
    ) -> Result<Vec<Object>, InstallError> {
        let mut changes = self.site.recorder.changes();
        let (mut moved, mut fewest) = (Instant::now(), usize::MAX);
        loop {
            changes.mark_unchanged();
            let (looked, live) = (Instant::now(), self.site.recorder.objects());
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
            let patience = match self.site.has_pods() {
                _ if left.iter().any(is_held) && left.iter().all(|o| is_container(o) || is_held(o)) => with_finalizers,
                false if left.iter().all(|o| is_held(o) || complaints(o).next().is_some()) => PATIENCE_WITH_CAUSE,
                _ => PATIENCE,
            };
            if left.is_empty() || looked >= moved + patience {
                return Ok(left);
            }
            _ = timeout_at(looked + Duration::from_secs(1), changes.changed()).await;
            sleep_until(looked + Duration::from_millis(50)).await;
        }
    }

    async fn help_along(&mut self, object: &Object, live: &Objects) -> Result<(), InstallError> {
        let (api, id, options) = (&self.site.api, object.id(), WriteOptions::default());
        if self.before.get(id).is_some_and(is_aggregated) && !object.is_deleted() {
            // The aggregation controller can write back the rules of a role that it had read before the deletion.
            _ = answer(api.delete(object, options).await)?;
        } else if !self.site.has_pods() && is_held(object) && !self.evidence.released.contains(id) {
            let resource = rbac::resource_of(&self.before, id);
            let may = |verb| Request::new(verb, &id.group, &resource).on(id);
            let accounts = rbac::of_workloads(&self.before, &self.before);
            if accounts.iter().any(|account| account.allows(may("update")) || account.allows(may("patch"))) {
                self.evidence.released.push(id.clone());
                _ = answer(api.patch(object, &json!({"metadata": {"finalizers": null}}), options).await)?;
            }
        } else if departure::may_wait_for_pods(object)
            && departure::has_pods(object, &self.before)
            && !departure::has_pods(object, live)
            && self.nudged.insert(id.clone())
        {
            // The namespace controller sleeps for half the longest grace period, unless the namespace changes.
            let nudge = json!({"metadata": {"annotations": {"shakedown/pods": "gone"}}});
            _ = answer(api.patch(object, &nudge, options).await)?;
        }
        Ok(())
    }
}

fn is_aggregated(object: &Object) -> bool {
    object.is("ClusterRole") && object.at("/aggregationRule").exists()
}

fn has_custom_owner(object: &Object) -> bool {
    let mut owners = object.at("/metadata/ownerReferences").items();
    owners.any(|owner| ObjectId::group_of(owner.get("apiVersion").text()).contains('.'))
}
