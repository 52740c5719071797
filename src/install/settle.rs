//! Waits, on the recorder's events, until a stage is at rest or never will be.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    InstallError, Site,
    order::{Rank, rank},
    readiness::{View, Wait},
};
use crate::{
    evidence::install::{Trouble, Unsettled},
    model::{ObjectId, Objects, Workload, pull::is_registry_down},
    probe,
};

/// How long a cause must last, with nothing else moving, before it is taken for final. Controllers
/// retry a refused pod within seconds, and the kubelet backs off from ten.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_WITH_PODS: Duration = Duration::from_secs(35);
/// A container that was started twice more in vain has had its chance sooner.
const PATIENCE_WITH_CRASHES: Duration = Duration::from_secs(8);
/// With pods, controllers of the stack may still be writing: it is at rest after this long a silence.
const SILENCE: Duration = Duration::from_millis(500);
const MOST_SILENCES: usize = 10;
/// Looking again after each of a thousand events would only slow the server down.
const LEAST_INTERVAL: Duration = Duration::from_millis(20);

type Waits = BTreeMap<ObjectId, Wait>;

impl Site<'_> {
    /// Waits for everything installed `so_far`, of which `stage` is the newest, and returns what did not settle.
    pub(super) async fn settle(
        &self,
        stage: &Objects,
        so_far: &Objects,
        known: &[Unsettled],
        limit: Duration,
    ) -> Result<Vec<Unsettled>, InstallError> {
        self.follow(stage).await?;
        self.cluster.stand_ins_settled().await?;
        // Listing CRDs is dear, and custom resources alone set nothing off unless their controller runs.
        let is_inert = !self.ledger().follows_all && stage.iter().all(|object| rank(object) == Rank::Custom);
        self.recorder.catch_up(|resource| !is_inert || !resource.id("", "").is_built_in()).await?;
        let waits = self.await_rest(so_far, known, Instant::now() + limit).await;
        if self.has_pods() && waits.is_empty() {
            self.await_silence(so_far).await;
            probe::await_hooks(self.cluster, &self.api, stage).await?;
        }
        let mut unsettled = Vec::new();
        for (object, wait) in waits {
            let (kind, cause) = match wait {
                Wait::Courtesy => continue,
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

    async fn await_rest(&self, subjects: &Objects, known: &[Unsettled], deadline: Instant) -> Waits {
        let patience = if self.has_pods() { PATIENCE_WITH_PODS } else { PATIENCE };
        let mut changes = self.recorder.changes();
        // When something last moved, and how things stood then.
        let (mut moved, mut stood) = (Instant::now(), Waits::new());
        let mut ever = std::collections::BTreeSet::new();
        loop {
            changes.mark_unchanged();
            let looked = Instant::now();
            let waits = self.waits(subjects);
            // A crashing pod seems to be on its way at each restart, which is no progress.
            ever.extend(
                waits.iter().filter(|(_, wait)| !matches!(wait, Wait::Progressing(_))).map(|(id, _)| id.clone()),
            );
            if waits.len() < stood.len() || stood.is_empty() || waits.keys().any(|id| !ever.contains(id)) {
                (moved, stood) = (looked, waits.clone());
            }
            let is_final = |(id, wait): (&ObjectId, &Wait)| match wait {
                Wait::Failed { .. } => true,
                Wait::Progressing(_) => false,
                Wait::Courtesy => looked >= moved + patience,
                Wait::Troubled { attempts, cause, .. } => {
                    let before =
                        if let Some(Wait::Troubled { attempts, .. }) = stood.get(id) { *attempts } else { None };
                    let has_retried = attempts.is_some_and(|now| now >= 2 && now > before.unwrap_or(0));
                    // What an earlier stage left broken is waited for once more, but briefly.
                    let is_old = known.iter().any(|old| old.object == *id);
                    let is_cause = Workload::KINDS.contains(&id.kind.as_str())
                        || !waits.keys().any(|id| Workload::KINDS.contains(&id.kind.as_str()));
                    let short = (has_retried || is_registry_down(cause) || (is_old && attempts.is_none()))
                        .then_some(PATIENCE_WITH_CRASHES);
                    !is_cause || looked >= moved + short.map_or(patience, |short| short.min(patience))
                }
            };
            if looked >= deadline || waits.iter().all(is_final) {
                return waits;
            }
            _ = timeout_at(deadline.min(looked + Duration::from_millis(500)), changes.changed()).await;
            sleep_until(looked + LEAST_INTERVAL).await;
        }
    }

    fn waits(&self, subjects: &Objects) -> Waits {
        let live = self.recorder.objects();
        let view = View::new(&live, self.has_pods());
        let present =
            subjects.iter().filter_map(|subject| live.get(subject.id())).filter(|object| !object.is_deleted());
        present.filter_map(|object| Some((object.id().clone(), view.wait_for(object)?))).collect()
    }

    async fn await_silence(&self, subjects: &Objects) {
        let versions = || -> Vec<_> {
            subjects
                .iter()
                .filter_map(|subject| Some(self.recorder.get(subject.id())?.resource_version().to_owned()))
                .collect()
        };
        for _ in 0..MOST_SILENCES {
            let before = versions();
            if !self.recorder.until(SILENCE, || versions() != before).await {
                break;
            }
        }
    }
}
