//! The `logs` step.

use kube::api::{ListParams, LogParams};

use super::{
    context::{Attempt, Mode},
    error::Stop,
    explain::statuses,
    wait::Stuck,
};
use crate::{evidence::scenario::Failure, model::Object, suite::step::Logs};

/// How much of the end of one log is searched.
const MOST_LINES: i64 = 50_000;
const MOST_BYTES: i64 = 32 << 20;

impl Attempt<'_, '_> {
    pub async fn logs(&mut self, step: &Logs) -> Result<(), Stop> {
        self.need_pods()?;
        let mut stuck = Stuck::default();
        loop {
            let roots = self.log_roots(step).await?;
            let behind = self.world.behind(&roots).await?;
            for pod in &behind.pods {
                if self.has_logged(pod, step).await {
                    return Ok(());
                }
            }
            let hopeless = stuck.for_good(&behind);
            if hopeless.is_some() || !self.may_retry().await {
                let what = if behind.pods.is_empty() {
                    "there is no such pod".into()
                } else {
                    format!("no log has {:?}", step.contains)
                };
                let failure = match hopeless {
                    Some(cause) => cause.ends(&format!("{what}, and")),
                    None => Failure::new(format!("{what} after {}", self.patience())),
                };
                let observed =
                    if self.mode == Mode::Glance { String::new() } else { self.world.explain(&roots, true).await };
                return Err(failure.observed(observed).into());
            }
        }
    }

    async fn log_roots(&mut self, step: &Logs) -> Result<Vec<Object>, Stop> {
        let namespace = step.namespace.as_deref().unwrap_or(&self.context.namespace);
        let Some((kind, name)) = step.target.as_ref().and_then(|target| target.split_once('/')) else {
            let labels = step.selector.as_ref().map_or("", |selector| &selector.0);
            return self.world.list_core("Pod", namespace, &ListParams::default().labels(labels)).await;
        };
        let resource = self.world.kind(kind).await?;
        self.record.object = Some(resource.id(namespace, name));
        Ok(self.world.api.get(&resource, namespace, name).await?.into_iter().collect())
    }

    async fn has_logged(&self, pod: &Object, step: &Logs) -> bool {
        for status in statuses(pod) {
            let name = status.get("name").text();
            if step.container.as_ref().is_some_and(|wanted| wanted != name) {
                continue;
            }
            let restarted = status.get("restartCount").int() > Some(0);
            for previous in [false].into_iter().chain(restarted.then_some(true)) {
                let params = LogParams {
                    previous,
                    tail_lines: Some(MOST_LINES),
                    limit_bytes: Some(MOST_BYTES),
                    ..LogParams::default()
                };
                if self.world.log(pod, name, params).await.contains(&step.contains) {
                    return true;
                }
            }
        }
        false
    }
}
