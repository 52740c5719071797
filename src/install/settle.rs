//! Waits, on the recorder's events, until a stage is at rest or never will be.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    InstallError, Site,
    order::{Rank, rank},
    patience::{Patience, Turn, Waits},
    readiness::{View, Wait},
};
use crate::{
    evidence::install::{Trouble, Unsettled},
    model::{Lineage, Object, ObjectId, Objects, Workload, hook::Hook, pull::is_registry_down},
    probe,
};

/// With pods, controllers of the stack may still be writing: it is at rest after this long a silence.
const SILENCE: Duration = Duration::from_millis(500);
const MOST_SILENCES: usize = 10;
/// Looking again after each of a thousand events would only slow the server down.
const LEAST_INTERVAL: Duration = Duration::from_millis(20);
const FOR_RULES: Duration = Duration::from_secs(5);
/// Until this age, a pod that has not failed is taken to be starting.
const YOUTH: Duration = Duration::from_secs(120);

impl Site<'_> {
    /// Waits for everything installed `so_far`, of which `stage` is the newest, and returns what did not settle.
    pub(super) async fn settle(
        &self,
        stage: &Objects,
        so_far: &Objects,
        turn: Turn<'_>,
        limit: Duration,
    ) -> Result<Vec<Unsettled>, InstallError> {
        self.follow(stage).await?;
        self.cluster.stand_ins_settled().await?;
        // Listing CRDs is dear, and custom resources alone set nothing off unless their controller runs.
        let is_inert = !self.ledger().follows_all && stage.iter().all(|object| rank(object) == Rank::Custom);
        self.recorder.catch_up(|resource| !is_inert || !resource.id("", "").is_built_in()).await?;
        let deadline = Instant::now() + limit;
        let mut waits = self.await_rest(so_far, turn, deadline).await;
        if self.has_pods() && !waits.values().any(Wait::is_fault) {
            self.await_silence(so_far).await;
            // An operator may have begun to make pods only now.
            waits = self.await_rest(so_far, turn, deadline).await;
            self.await_rules(stage).await;
            probe::await_hooks(self.cluster, &self.api, stage, &self.recorder.objects()).await?;
        }
        let mut unsettled = Vec::new();
        for (object, wait) in waits {
            let (kind, cause) = match wait {
                Wait::Courtesy | Wait::Unanswered => continue,
                Wait::Progressing(state) => {
                    (Trouble::NotReady, format!("after {}: {state}", humantime::format_duration(limit)))
                }
                Wait::Troubled { kind, cause, .. } | Wait::Failed { kind, cause } => (kind, cause),
            };
            if is_registry_down(&cause) {
                return Err(InstallError::Registry { workload: object.to_string(), cause });
            }
            unsettled.push(Unsettled { object, kind, cause });
        }
        Ok(unsettled)
    }

    async fn await_rest(&self, stack: &Objects, turn: Turn<'_>, deadline: Instant) -> Waits {
        let mut patience = Patience::new(self.has_pods(), turn, Instant::now());
        let waits = self.look_until(deadline, |live| {
            let (view, ledger) = (View::new(live, self.has_pods()), self.ledger());
            let subjects = self.subjects(stack, live).into_iter().filter(|o| !ledger.outwaited.contains(o.id()));
            let waits = subjects.filter_map(|object| Some((object.id().clone(), view.wait_for(object)?))).collect();
            (patience.is_over(&waits, Instant::now()), waits)
        });
        let waits: Waits = waits.await;
        self.ledger().outwaited.extend(waits.keys().filter(|id| !id.is_built_in()).cloned());
        waits
    }

    /// Waits for the stack's pods that are still starting, such as one that an autoscaler or an operator has just
    /// made, so that none is judged for being young.
    pub async fn await_young_pods(&self, stack: &Objects, known: &[Unsettled], limit: Duration) {
        let limit = limit.min(YOUTH);
        let is_young = |pod: &Object| {
            let made = pod.at("/metadata/creationTimestamp").parse::<Timestamp>();
            made.is_some_and(|made| Timestamp::now().duration_since(made).unsigned_abs() < limit)
        };
        let none_is_starting = |live: &Objects| {
            let (view, lineage) = (View::new(live, true), Lineage::new(stack, live));
            let mut young = live.of_kind("Pod").filter(|pod| !pod.is_deleted() && is_young(pod));
            let is_starting = |pod| {
                lineage.is_of_stack(pod)
                    && !known.iter().any(|old| old.object == *lineage.workload(pod).id())
                    && matches!(view.wait_for(pod), Some(Wait::Progressing(_)))
            };
            (!young.any(is_starting), ())
        };
        if self.has_pods() {
            self.look_until(Instant::now() + limit, none_is_starting).await;
        }
    }

    /// Looks at the cluster whenever it changes, and twice a second, until `look` says so. Returns what it last saw.
    pub(super) async fn look_until<T>(&self, deadline: Instant, mut look: impl FnMut(&Objects) -> (bool, T)) -> T {
        let mut changes = self.recorder.changes();
        loop {
            changes.mark_unchanged();
            let looked = Instant::now();
            let (is_over, seen) = look(&self.recorder.objects());
            if is_over || looked >= deadline {
                return seen;
            }
            _ = timeout_at(deadline.min(looked + Duration::from_millis(500)), changes.changed()).await;
            sleep_until(looked + LEAST_INTERVAL).await;
        }
    }

    /// The stack as it is on the cluster, with the workloads and custom resources that its operators made for it.
    fn subjects<'l>(&self, stack: &Objects, live: &'l Objects) -> Vec<&'l Object> {
        let mut subjects: Vec<_> = stack.iter().filter_map(|subject| live.get(subject.id())).collect();
        if self.has_pods() {
            let lineage = Lineage::new(stack, live);
            let may_wait = |o: &Object| Workload::of(o).map_or(!o.id().is_built_in(), |pods| !pods.is_derived());
            let made = live.iter().filter(|object| !stack.contains(object.id()) && may_wait(object));
            subjects.extend(made.filter(|object| lineage.shipped_ancestor(object).is_some()));
        }
        subjects.retain(|object| !object.is_deleted());
        subjects
    }

    /// A webhook that is shipped with no rules gets them from its own server, once that is up.
    async fn await_rules(&self, stage: &Objects) {
        let is_blank = |hook: &Hook<'_>| hook.is_admission() && hook.entry.get("rules").items().next().is_none();
        let owners: Vec<_> = Hook::all(stage).filter(is_blank).map(|hook| hook.owner.id()).collect();
        let has_rules = |id: &&ObjectId| self.recorder.get(id).is_none_or(|live| !Hook::of(&live).iter().any(is_blank));
        self.recorder.until(FOR_RULES, || owners.iter().all(has_rules)).await;
    }

    async fn await_silence(&self, stack: &Objects) {
        let versions = || -> Vec<_> {
            let live = self.recorder.objects();
            self.subjects(stack, &live).iter().map(|subject| subject.resource_version().to_owned()).collect()
        };
        for _ in 0..MOST_SILENCES {
            let before = versions();
            if !self.recorder.until(SILENCE, || versions() != before).await {
                break;
            }
        }
    }
}
