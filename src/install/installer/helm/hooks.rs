//! A chart's hooks where no pods run. Helm would wait for a hook's Job for ever, so it is told to skip them all.

use crate::{
    client::{WriteOptions, answer},
    host::timeouts,
    install::{
        InstallError, Target,
        installer::{Attempt, api},
    },
    model::{ApplyMode, Object, Objects},
};

pub struct Hooks<'h> {
    pub target: &'h Target<'h>,
    /// All of the chart's.
    pub objects: &'h Objects,
}

impl Hooks<'_> {
    pub fn are_skipped(&self) -> bool {
        !self.target.cluster.runs_pods() && self.objects.workloads().any(|workload| workload.object.is_helm_hook())
    }

    /// Makes the hooks of one event in Helm's place, so that they are validated and their pods admitted.
    pub async fn stand_in_for(&self, event: &str, attempt: &mut Attempt) -> Result<(), InstallError> {
        let is_due = |object: &&Object| object.hook_events().any(|own| own == event);
        let mut hooks: Vec<_> = self.objects.iter().filter(is_due).filter(|_| self.are_skipped()).cloned().collect();
        hooks.sort_by_key(Object::hook_weight);
        // Helm makes each anew, and a Job cannot be changed.
        let (cache, is_job) = (self.target.cache, |hook: &&Object| hook.is("Job") || hook.is("Pod"));
        for old in hooks.iter().filter(is_job).filter_map(|hook| cache.get(hook.id())) {
            _ = answer(self.target.api.delete(&old, WriteOptions::default()).await)?;
            cache.wait(timeouts().propagation).until(|| cache.get(old.id()).is_none()).await;
        }
        api::send(self.target, &hooks, ApplyMode::ServerSide, attempt).await
    }

    /// Those that Helm would have deleted once they had succeeded.
    pub fn passing(&self) -> Vec<Object> {
        self.objects.iter().filter(|object| object.is_passing_hook() && self.are_skipped()).cloned().collect()
    }
}
