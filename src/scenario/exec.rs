//! The `exec` step.

use serde_json::json;

use super::{command::last_lines, context::Attempt, error::Stop, explain::statuses, wait::Stuck};
use crate::{evidence::scenario::Failure, model::Object, suite::step::Exec};

impl Attempt<'_, '_> {
    pub async fn exec(&mut self, step: &Exec) -> Result<(), Stop> {
        self.need_pods()?;
        let pod = self.running_pod(step).await?;
        let running = self.world.api.exec(&pod, container(step, &pod), &step.command);
        let Ok(ran) = tokio::time::timeout_at(self.deadline, running).await else {
            return Err(Stop::failed(format!("it did not end within {}", self.patience())));
        };
        let ran = ran
            .map_err(|error| Failure::new(format!("nothing can be run in {}", pod.id())).observed(error.to_string()))?;
        let code =
            ran.ending.map_err(|words| Failure::new(format!("it cannot be run in {}", pod.id())).observed(words))?;
        let wrong = |summary: String| Failure::new(summary).observed(last_lines([&ran.stdout, &ran.stderr]));
        let wanted = step.exit_code.unwrap_or(0);
        if code != wanted {
            return Err(wrong(format!("its exit code is {code}, not {wanted}")).into());
        }
        if let Some(text) =
            step.contains.as_ref().filter(|text| !ran.stdout.contains(*text) && !ran.stderr.contains(*text))
        {
            return Err(wrong(format!("its output does not contain {text:?}")).into());
        }
        self.result = json!({"stdout": ran.stdout.trim_end(), "stderr": ran.stderr.trim_end(), "exitCode": code});
        Ok(self.context.require(step.that.as_ref(), &self.result).map_err(wrong)?)
    }

    /// Waits for one whose container runs, and prefers one that is ready.
    async fn running_pod(&mut self, step: &Exec) -> Result<Object, Stop> {
        let mut stuck = Stuck::default();
        loop {
            let roots = self.roots(step.pods()).await?;
            let behind = self.world.behind(&roots).await?;
            let runs = |pod: &&Object| {
                statuses(pod)
                    .any(|it| it.get("name").text() == container(step, pod) && it.at("/state/running").exists())
            };
            if let Some(pod) = behind.pods.iter().filter(runs).max_by_key(|pod| pod.has_condition("Ready")) {
                return Ok(pod.clone());
            }
            let hopeless = stuck.for_good(&behind);
            if hopeless.is_some() || !self.may_retry().await {
                let failure = self.given_up("no such container runs", hopeless);
                return Err(failure.observed(self.world.explain(&roots, false).await).into());
            }
        }
    }
}

fn container<'a>(step: &'a Exec, pod: &'a Object) -> &'a str {
    let usual = pod.annotation("kubectl.kubernetes.io/default-container").or(pod.at("/spec/containers/0/name"));
    step.container.as_deref().unwrap_or(usual.text())
}
