//! Removes a stack as its installer would, and sees what stays.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    InstallError, Prepared, Site,
    error::answer,
    incidental::is_incidental,
    order::{Rank, rank},
};
use crate::{
    cluster::{ClusterError, WriteOptions},
    evidence::install::{Failure, Refusal, Trouble, Uninstall, Unsettled},
    model::{
        Object, ObjectId, Objects,
        rbac::{self, Request},
        wiring,
    },
};

/// How long nothing may go before the rest counts as stuck. A pod has thirty seconds to end, a garbage
/// collector that cannot be restarted needs forty to learn of a kind, and the namespace controller
/// backs off for up to sixty.
const PATIENCE: Duration = Duration::from_secs(100);
/// For a namespace that says what it is waiting for.
const PATIENCE_WITH_CAUSE: Duration = Duration::from_secs(30);
/// For a finalizer whose controller, if it had one, would have been told long since.
const PATIENCE_WITH_FINALIZERS: Duration = Duration::from_secs(10);
/// A garbage collector that is at work needs far less.
const COLLECTOR_GRACE: Duration = Duration::from_secs(1);

impl Site<'_> {
    pub async fn uninstall(&self, stages: &[Prepared]) -> Result<Uninstall, InstallError> {
        let mut evidence = Uninstall::default();
        let before = self.recorder.objects();
        let has_custom_owner = |object: &Object| {
            let mut owners = object.at("/metadata/ownerReferences").items();
            owners.any(|owner| ObjectId::group_of(owner.get("apiVersion").text()).contains('.'))
        };
        if before.iter().any(has_custom_owner) {
            self.restart_collector().await?;
        }
        let mut deleted = Objects::default();
        for (index, prepared) in stages.iter().enumerate().rev() {
            self.progress.stage(format!("uninstall: {}", prepared.stage.name));
            let (complaint, objects) = match (&prepared.release, &prepared.spec.uninstall) {
                (Some(release), _) => {
                    (self.helm_uninstall(prepared, release).await?, prepared.hooks_to_stand_in_for(self.has_pods()))
                }
                (None, Some(line)) => (self.shell(line, prepared).await?, Vec::new()),
                (None, None) => (None, prepared.stage.objects.iter().cloned().collect()),
            };
            evidence.failures.extend(complaint.map(|output| Failure { stage: index, output, healed: false }));
            let own = objects.iter().filter(|object| !self.ledger().baseline.contains(object.id()));
            let own: Vec<_> = own.filter_map(|object| self.recorder.get(object.id())).collect();
            // Custom resources go while their controller and webhook are still there to see them off.
            let (custom, rest): (Vec<_>, Vec<_>) = own.into_iter().partition(|object| !object.id().is_built_in());
            let (interceptors, rest): (Vec<_>, Vec<_>) =
                rest.into_iter().partition(|object| rank(object) == Rank::Interceptor);
            deleted.extend(self.delete(&custom, index, &mut evidence).await?);
            let is_custom = |object: &Object| !object.id().is_built_in() && deleted.contains(object.id());
            self.await_gone(&before, &mut evidence, |live| live.iter().filter(|o| is_custom(o)).cloned().collect())
                .await?;
            for objects in [interceptors, rest] {
                deleted.extend(self.delete(&objects, index, &mut evidence).await?);
            }
        }
        self.recorder.catch_up(|_| true).await?;
        let going = self.await_all_gone(&before, &deleted, &mut evidence).await?;
        evidence.stuck = causes(&going);
        let stack: Objects = stages.iter().flat_map(|prepared| &prepared.stage.objects).collect();
        let excused: BTreeSet<_> =
            going.iter().map(Object::id).chain(evidence.refusals.iter().map(|r| &r.object)).collect();
        let remaining = self.resulting(&Objects::default());
        let is_leftover = |object: &&Object| {
            let is_issued = object.is("Secret") && wiring::certificate_for(&before, object.id()).is_some();
            let is_held =
                object.id().home().is_some_and(|home| excused.contains(&home)) || object.owners().next().is_some();
            let is_written_back = deleted.get(object.id()).is_some_and(is_aggregated);
            !excused.contains(object.id())
                && !is_issued
                && !is_written_back
                && !is_held
                && (stack.contains(object.id()) || !self.is_in_own_namespace(object))
        };
        evidence.leftovers = remaining.iter().filter(is_leftover).cloned().collect();
        evidence.pod_refusal = self.pod_refusal().await?;
        self.api.forget_kinds();
        Ok(evidence)
    }

    async fn restart_collector(&self) -> Result<(), InstallError> {
        match self.cluster.restart_controllers().await {
            Ok(()) | Err(ClusterError::Unsupported { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Waits for what was deleted and for its dependents, and returns what stays.
    ///
    /// A garbage collector stops for 30 s over a kind that is removed before it could list it. Where no pods run, an
    /// install is short enough for that, so the collector is started, or started again, once the kinds are gone.
    async fn await_all_gone(
        &self,
        before: &Objects,
        deleted: &Objects,
        evidence: &mut Uninstall,
    ) -> Result<Vec<Object>, InstallError> {
        let going = |live: &Objects| self.going(live, before, deleted);
        if !self.has_pods() {
            let is_on_its_way = |object: &Object| object.is_deleted() || deleted.contains(object.id());
            let stuck =
                self.await_gone(before, evidence, |live| going(live).into_iter().filter(is_on_its_way).collect());
            if !stuck.await?.is_empty() {
                return Ok(going(&self.recorder.objects()));
            }
            let grace = if self.cluster.collects_garbage() { COLLECTOR_GRACE } else { Duration::ZERO };
            if !self.recorder.until(grace, || going(&self.recorder.objects()).is_empty()).await {
                self.restart_collector().await?;
            }
        }
        self.await_gone(before, evidence, going).await
    }

    /// Whether an object lives in a namespace that a scenario is giving up.
    fn is_in_own_namespace(&self, object: &Object) -> bool {
        object
            .id()
            .home()
            .and_then(|home| self.recorder.get(&home))
            .is_some_and(|home| home.is_of_harness() && home.is_deleted())
    }

    /// Returns the objects whose deletion was accepted.
    async fn delete(
        &self,
        objects: &[Object],
        stage: usize,
        evidence: &mut Uninstall,
    ) -> Result<Vec<Object>, InstallError> {
        let deletions: Vec<_> = (objects.iter())
            .map(|object| async move {
                answer(self.api.delete(object, WriteOptions::default()).await).map(|said| (object, said))
            })
            .collect();
        let mut accepted = Vec::new();
        for (object, said) in stream::iter(deletions).buffered(4).try_collect::<Vec<_>>().await? {
            match said {
                Ok(()) => accepted.push(object.clone()),
                Err(message) => {
                    evidence.refusals.push(Refusal { object: object.id().clone(), stage, message, healed: false })
                }
            }
        }
        Ok(accepted)
    }

    /// What is on its way out: deleted, or left to the garbage collector.
    fn going(&self, live: &Objects, before: &Objects, deleted: &Objects) -> Vec<Object> {
        let gone: BTreeSet<_> = before.iter().filter(|o| !live.contains(o.id())).map(Object::uid).collect();
        let ledger = self.ledger();
        let is_going = |object: &&Object| {
            let is_orphan = object.owners().next().is_some() && object.owners().all(|owner| gone.contains(owner));
            let is_same = deleted.get(object.id()).is_some_and(|old| old.uid() == object.uid() || is_aggregated(old));
            !ledger.baseline.contains(object.id())
                && !object.is_of_harness()
                && (object.is_deleted() || is_orphan || is_same)
        };
        live.iter().filter(is_going).cloned().collect()
    }

    /// Waits until `pick` finds nothing, or nothing more goes. Returns what it then finds.
    async fn await_gone(
        &self,
        before: &Objects,
        evidence: &mut Uninstall,
        pick: impl Fn(&Objects) -> Vec<Object>,
    ) -> Result<Vec<Object>, InstallError> {
        let mut changes = self.recorder.changes();
        let (mut moved, mut fewest) = (Instant::now(), usize::MAX);
        loop {
            changes.mark_unchanged();
            let (looked, live) = (Instant::now(), self.recorder.objects());
            let left = pick(&live);
            // A namespace that is being emptied makes progress too.
            let remaining = live.len() - live.of_kind("Event").count();
            if remaining < fewest {
                (moved, fewest) = (looked, remaining);
            }
            for object in &left {
                self.help_along(object, before, evidence).await?;
            }
            let patience = self.patience(&left);
            if left.is_empty() || looked >= moved + patience {
                return Ok(left);
            }
            _ = timeout_at(moved + patience, changes.changed()).await;
            sleep_until(looked + Duration::from_millis(50)).await;
        }
    }

    fn patience(&self, left: &[Object]) -> Duration {
        let is_held = |object: &Object| held_by(object).next().is_some();
        let has_cause = |object: &Object| is_held(object) || complaints(object).next().is_some();
        match self.has_pods() {
            _ if left.iter().any(is_held) && left.iter().all(|o| is_container(o) || is_held(o)) => {
                PATIENCE_WITH_FINALIZERS
            }
            false if left.iter().all(has_cause) => PATIENCE_WITH_CAUSE,
            _ => PATIENCE,
        }
    }

    async fn help_along(
        &self,
        object: &Object,
        before: &Objects,
        evidence: &mut Uninstall,
    ) -> Result<(), InstallError> {
        if before.get(object.id()).is_some_and(is_aggregated) && !object.is_deleted() {
            // The aggregation controller can write back the rules of a role that it had read before the deletion.
            _ = answer(self.api.delete(object, WriteOptions::default()).await)?;
        } else if !self.has_pods() && held_by(object).next().is_some() && !evidence.released.contains(object.id()) {
            let resource = rbac::resource_of(before, object.id());
            let may = |verb| Request::new(verb, &object.id().group, &resource).on(object.id());
            if rbac::of_workloads(before, before)
                .iter()
                .any(|account| account.allows(may("update")) || account.allows(may("patch")))
            {
                evidence.released.push(object.id().clone());
                _ = answer(
                    self.api.patch(object, &json!({"metadata": {"finalizers": null}}), WriteOptions::default()).await,
                )?;
            }
        }
        Ok(())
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
        let is_to_blame = |message: &String| {
            let new = left.iter().filter(|object| !self.ledger().baseline.contains(object.id()));
            let mut names =
                new.flat_map(|o| o.at("/webhooks").items().map(|hook| hook.get("name").text()).chain([o.name()]));
            names.any(|name| message.contains(name))
        };
        Ok(said.err().filter(is_to_blame))
    }
}

fn is_aggregated(object: &Object) -> bool {
    object.is("ClusterRole") && object.at("/aggregationRule").exists()
}

/// Whether an object waits for others to go.
fn is_container(object: &Object) -> bool {
    object.is("Namespace") || object.is("CustomResourceDefinition")
}

/// The finalizers of a deleted object that Kubernetes will not remove by itself.
fn held_by(object: &Object) -> impl Iterator<Item = &str> {
    let is_foreign = |name: &&str| {
        let domain = name.split('/').next().unwrap_or_default();
        !matches!(domain, "orphan" | "foregroundDeletion" | "customresourcecleanup.apiextensions.k8s.io")
            && !domain.ends_with("kubernetes.io")
    };
    object.at("/metadata/finalizers").strings().filter(is_foreign).filter(|_| object.is_deleted())
}

/// What a namespace says is holding it up.
fn complaints(object: &Object) -> impl Iterator<Item = &str> {
    let conditions = object.at("/status/conditions").items().filter(|_| object.is("Namespace"));
    conditions
        .filter(|condition| condition.get("status").text() == "True")
        .map(|condition| condition.get("message").text())
}

/// Of what does not go, the objects that hold the others up.
fn causes(stuck: &[Object]) -> Vec<Unsettled> {
    let has_holder = stuck.iter().any(|object| held_by(object).next().is_some());
    let describe = |object: &Object| {
        let finalizers: Vec<_> = held_by(object).collect();
        let cause = match finalizers.as_slice() {
            [] if has_holder || !object.is_deleted() => return None,
            [] if complaints(object).next().is_some() => complaints(object).collect::<Vec<_>>().join("; "),
            [] => "it was deleted, and is still there".to_owned(),
            _ => format!("nothing removes the finalizer {}", finalizers.join(", ")),
        };
        Some(Unsettled { object: object.id().clone(), kind: Trouble::Stuck, cause })
    };
    stuck.iter().filter_map(describe).collect()
}
