//! The `logs` step.

use kube::api::{ListParams, LogParams};

use super::{
    context::{Attempt, Mode},
    error::Stop,
    explain::{Hopeless, has_run, statuses},
    wait::Stuck,
};
use crate::{
    evidence::scenario::Failure,
    model::Object,
    redact::clip,
    suite::step::{Logs, Pods},
};

/// How much of the end of one log is searched.
const MOST_LINES: i64 = 50_000;
const MOST_BYTES: i64 = 32 << 20;

impl Attempt<'_, '_> {
    pub async fn logs(&mut self, step: &Logs) -> Result<(), Stop> {
        self.need_pods()?;
        let mut stuck = Stuck::default();
        loop {
            let roots = self.roots(step.pods()).await?;
            let behind = self.world.behind(&roots).await?;
            let (mut found, mut has_any) = (None, false);
            for pod in &behind.pods {
                for log in self.logs_of(pod, step).await {
                    let line = |text: &Option<String>| {
                        log.lines().find(|line| text.as_ref().is_some_and(|text| line.contains(text)))
                    };
                    if let Some(line) = line(&step.not_contains) {
                        let failure =
                            Failure::new(format!("a log has {:?}", step.not_contains.as_deref().unwrap_or_default()));
                        return Err(failure.observed(format!("log of {}:\n  {}", pod.name(), clip(line, 600))).into());
                    }
                    let is_in = step.contains.as_ref().is_some_and(|text| log.contains(text));
                    found = found.or(is_in.then(|| line(&step.contains).unwrap_or_default().to_owned()));
                    has_any = true;
                }
            }
            if found.is_some() || (has_any && step.contains.is_none()) {
                self.result = serde_json::json!({"line": found});
                return Ok(());
            }
            let hopeless = stuck.for_good(&behind);
            if hopeless.is_some() || !self.may_retry().await {
                let what = match &step.contains {
                    _ if behind.pods.is_empty() => "there is no such pod".into(),
                    Some(text) => format!("no log has {text:?}"),
                    None => "no such container has started".into(),
                };
                let failure = self.given_up(&what, hopeless);
                let observed =
                    if self.mode == Mode::Glance { String::new() } else { self.world.explain(&roots, true).await };
                return Err(failure.observed(observed).into());
            }
        }
    }

    /// The failure of a step that has looked at pods until one was hopeless, or else until its time was up.
    pub fn given_up(&self, what: &str, hopeless: Option<Hopeless>) -> Failure {
        match hopeless {
            Some(cause) => cause.ends(&format!("{what}, and")),
            None => Failure::new(format!("{what} after {}", self.patience())),
        }
    }

    /// The objects that are these pods, or own or select them.
    pub async fn roots(&mut self, pods: Pods<'_>) -> Result<Vec<Object>, Stop> {
        let namespace = pods.namespace.unwrap_or(&self.context.namespace);
        let Some((kind, name)) = pods.target.and_then(|target| target.split_once('/')) else {
            let labels = pods.selector.map_or("", |selector| &selector.0);
            return self.world.list_core("Pod", namespace, &ListParams::default().labels(labels)).await;
        };
        let resource = self.world.kind(kind).await?;
        self.record.object = Some(resource.id(namespace, name));
        Ok(self.world.api.get(&resource, namespace, name).await?.into_iter().collect())
    }

    /// Of the containers that have started.
    async fn logs_of(&self, pod: &Object, step: &Logs) -> Vec<String> {
        let mut logs = Vec::new();
        for status in statuses(pod).filter(has_run) {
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
                logs.push(self.world.api.log(pod, name, params).await);
            }
        }
        logs
    }
}
