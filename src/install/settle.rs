//! Waits, on the cache's events, until a stage is ready or never will be.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    InstallError, Prepared, Target, dormant, installer,
    readiness::{NotReady, Patience, Turn, View, Waits, is_workload, lacks_app_armor},
};
use crate::{
    evidence::{
        install::{NotReadyObject, NotReadyReason},
        probe::WebhookCall,
    },
    host::timeouts,
    model::{Lineage, Object, ObjectId, Objects, Workload, pull::is_registry_down, webhook::Webhook, wiring},
    probe,
};

const MOST_SILENCES: usize = 10;

/// Remembers what has been waited for in vain, which is done once in a run.
#[derive(Default)]
pub struct Settler {
    custom_resources: BTreeSet<ObjectId>,
    /// The last calls to the webhooks of the release that is installed.
    pub calls: Vec<WebhookCall>,
}

impl Settler {
    /// Waits for everything installed `so_far`, of which `newest` is the last stage, and returns what is not ready.
    pub(super) async fn settle(
        &mut self,
        target: &Target<'_>,
        newest: &Prepared,
        so_far: &Objects,
        turn: Turn<'_>,
    ) -> Result<Vec<NotReadyObject>, InstallError> {
        let (stage, limit, start) = (&newest.stage.objects, newest.timeout(), Instant::now());
        target.inventory.watchlist.follow(stage).await?;
        target.cluster.stand_ins_settled().await?;
        let mut waits = self.await_ready(target, so_far, turn, limit, Waits::new()).await;
        installer::until_served(target, &Vec::from_iter(stage.of_kind("CustomResourceDefinition").map(Object::id)))
            .await?;
        // One broken workload takes nothing from the time that the others get.
        if target.cluster.runs_pods() {
            await_silence(target, so_far, turn).await;
            // An operator may have begun to make pods only now.
            if let Some(rest) = limit.checked_sub(start.elapsed()) {
                take_up_api_services(&mut waits, so_far, &target.cache.objects());
                waits = self.await_ready(target, so_far, turn, rest, waits).await;
            }
            await_rules(target, stage).await;
            await_old_servers(target).await;
            let live = target.inventory.seen(so_far).0;
            let calls = probe::await_hooks(target.cluster, &target.api, so_far, &live, &self.calls).await?;
            // A later stage may yet mend a webhook.
            if !turn.has_next {
                self.calls.extend(calls);
            }
        }
        let mut unsettled = dormant::refused(target, so_far).await?;
        for NotReadyObject { object, kind, cause } in faults(waits, limit) {
            if is_registry_down(&cause) {
                return Err(InstallError::Registry { workload: object.to_string(), cause });
            }
            if lacks_app_armor(&cause) {
                return Err(InstallError::AppArmor { workload: object.to_string(), cause });
            }
            unsettled.push(NotReadyObject { object, kind, cause });
        }
        Ok(unsettled)
    }

    /// Waits for the stack's workloads after they were disturbed, but for the `broken` ones.
    pub async fn recover(
        target: &Target<'_>,
        stack: &Objects,
        broken: &[NotReadyObject],
        limit: Duration,
    ) -> Vec<NotReadyObject> {
        let live = target.cache.objects();
        let custom_resources = live.iter().map(Object::id).filter(|id| !id.is_built_in()).cloned().collect();
        let turn = Turn { hopeless: broken, ..Turn::default() };
        let waits =
            Self { custom_resources, ..Self::default() }.await_ready(target, stack, turn, limit, Waits::new()).await;
        let unsettled: Vec<_> = faults(waits, limit).collect();
        Self::await_young_pods(target, stack, &[broken, &unsettled].concat(), limit).await;
        unsettled
    }

    /// What was `given_up` is not waited for again, and is part of the result.
    async fn await_ready(
        &mut self,
        target: &Target<'_>,
        stack: &Objects,
        turn: Turn<'_>,
        limit: Duration,
        mut given_up: Waits,
    ) -> Waits {
        let runs_pods = target.cluster.runs_pods();
        let (mut patience, mut wait) = (Patience::new(runs_pods, turn, Instant::now()), target.cache.wait(limit));
        loop {
            let live = target.cache.objects();
            let view = View::new(&live, runs_pods);
            let is_open = |o: &&Object| !self.custom_resources.contains(o.id()) && !given_up.contains_key(o.id());
            let subjects = subjects(stack, &live, runs_pods, turn).filter(is_open);
            let waits: Waits = subjects.filter_map(|o| Some((o.id().clone(), view.not_ready(o)?))).collect();
            if patience.is_over(&waits, Instant::now()) || !wait.again().await {
                self.custom_resources.extend(waits.keys().filter(|id| !id.is_built_in()).cloned());
                given_up.extend(waits);
                return given_up;
            }
        }
    }

    /// Waits for the stack's pods that are still starting, such as one that an autoscaler or an operator has just
    /// made, so that none is judged for being young.
    pub async fn await_young_pods(target: &Target<'_>, stack: &Objects, known: &[NotReadyObject], limit: Duration) {
        let limit = limit.min(timeouts().pod_start);
        let is_young = |pod: &Object| {
            let made = pod.at("/metadata/creationTimestamp").parse::<Timestamp>();
            made.is_some_and(|made| Timestamp::now().duration_since(made).unsigned_abs() < limit)
        };
        let none_is_starting = || {
            let live = target.cache.objects();
            let (view, lineage) = (View::new(&live, true), Lineage::new(stack, &live));
            let mut young = live.of_kind("Pod").filter(|pod| !pod.is_deleted() && is_young(pod));
            !young.any(|pod| {
                lineage.is_of_stack(pod)
                    && !known.iter().any(|old| old.object == *lineage.workload(pod).id())
                    && matches!(view.not_ready(pod), Some(NotReady::Progressing(_)))
            })
        };
        if target.cluster.runs_pods() {
            target.cache.wait(limit).until(none_is_starting).await;
        }
    }
}

fn faults(waits: Waits, limit: Duration) -> impl Iterator<Item = NotReadyObject> {
    waits.into_iter().filter_map(move |(object, wait)| {
        let (kind, cause) = match wait {
            NotReady::BestEffort | NotReady::NoStatus => return None,
            NotReady::Progressing(state) => {
                (NotReadyReason::NotReady, format!("after {}: {state}", humantime::format_duration(limit)))
            }
            NotReady::Troubled { kind, cause, .. } | NotReady::Failed { kind, cause } => (kind, cause),
        };
        Some(NotReadyObject { object, kind, cause })
    })
}

/// The stack as it is on the cluster, with the workloads and custom resources that its operators made for it.
fn subjects<'l>(
    stack: &Objects,
    live: &'l Objects,
    runs_pods: bool,
    turn: Turn<'l>,
) -> impl Iterator<Item = &'l Object> + use<'l> {
    let mut subjects: Vec<_> = stack.iter().filter_map(|subject| live.get(subject.id())).collect();
    if runs_pods {
        let lineage = Lineage::new(stack, live);
        let may_wait = |o: &Object| Workload::of(o).map_or(!o.id().is_built_in(), |pods| !pods.is_derived());
        let made = live.iter().filter(|object| !stack.contains(object.id()) && may_wait(object));
        subjects.extend(made.filter(|object| lineage.shipped_ancestor(object).is_some()));
    }
    subjects.into_iter().filter(move |o| !o.is_deleted() && !turn.hopeless.iter().any(|old| old.object == *o.id()))
}

/// An APIService is given up as soon as any workload has failed. If its own pod is ready, that was too soon.
fn take_up_api_services(given_up: &mut Waits, stack: &Objects, live: &Objects) {
    if given_up.keys().any(is_workload) {
        for hook in probe::hooks_with_ready_pod(stack, live).iter().filter(|hook| hook.owner.is("APIService")) {
            given_up.remove(hook.owner.id());
        }
    }
}

/// A webhook that is shipped with no rules gets them from its own server, once that is up.
async fn await_rules(target: &Target<'_>, stage: &Objects) {
    let is_blank = |hook: &Webhook<'_>| hook.is_admission() && hook.entry.get("rules").items().next().is_none();
    let owners: Vec<_> = Webhook::all(stage).filter(is_blank).map(|hook| hook.owner.id()).collect();
    let has_rules = |id: &&ObjectId| target.cache.get(id).is_none_or(|live| !Webhook::of(&live).iter().any(is_blank));
    target.cache.wait(timeouts().controller_retry).until(|| owners.iter().all(has_rules)).await;
}

/// The API server keeps its connection to a webhook's replaced pod, which answers for the old release until it has ended.
async fn await_old_servers(target: &Target<'_>) {
    let have_ended = || {
        let live = target.cache.objects();
        let services: Vec<_> = Webhook::all(&live).filter_map(|hook| live.get(&hook.service()?.0)).collect();
        let serves = |pod: &Object| {
            services.iter().any(|it| it.namespace() == pod.namespace() && wiring::selects(it, &pod.labels()))
        };
        !live.of_kind("Pod").any(|pod| pod.is_deleted() && serves(pod))
    };
    target.cache.wait(timeouts().pod_exit).until(have_ended).await;
}

/// Controllers of the stack may still be writing.
async fn await_silence(target: &Target<'_>, stack: &Objects, turn: Turn<'_>) {
    let versions = || Vec::from_iter(subjects(stack, &target.cache.objects(), true, turn).map(Object::version_number));
    for _ in 0..MOST_SILENCES {
        let before = versions();
        if !target.cache.wait(timeouts().silence).until(|| versions() != before).await {
            break;
        }
    }
}
