//! Sends a mutating webhook its own output.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{
    backend::{Backend, Obstacle},
    review::Reviewer,
    sample,
};
use crate::{
    evidence::probe::{Operation, Repetition},
    model::{Object, diff, webhook::Webhook},
    probe::Subject,
};

pub async fn of(subject: Subject<'_>, hook: &Webhook<'_>, backend: Option<&Backend<'_>>) -> Repetition {
    let (Some(backend), Some(resource)) = (backend, sample::resource_for(hook, subject.served, subject.live)) else {
        return Repetition::Untried("it is not served by a pod of this cluster".into());
    };
    let webhook = Reviewer { cluster: subject.cluster, hook, backend, resource };
    let mut outcome = None;
    for sample in sample::samples(hook, resource, subject.live) {
        let twice = async {
            let once = webhook.mutate(&sample).await?;
            Ok::<_, Obstacle>(diff::of_content(&once, &webhook.mutate(&once).await?))
        };
        match twice.await {
            Ok(changes) if changes.is_empty() => outcome = Some(Repetition::Unchanged),
            Ok(changes) => return Repetition::Changed { kind: resource.kind.clone(), changes },
            Err(obstacle) => outcome = outcome.or(Some(Repetition::Untried(obstacle.to_string()))),
        }
    }
    outcome.unwrap_or_else(|| Repetition::Untried("there is no object to send".into()))
}

impl Reviewer<'_> {
    async fn mutate(&self, object: &Object) -> Result<Object, Obstacle> {
        let response = self.review(Operation::Create, object).await?;
        if response["allowed"] != true {
            let reason = response["status"]["message"].as_str().unwrap_or("no reason given");
            return Err(format!(
                "it denies the objects that the harness has, and a scenario can apply a real one: {reason}"
            )
            .into());
        }
        // Go reads bytes from base64 or from a list of numbers, and webhooks send both.
        let patch: Vec<u8> = match &response["patch"] {
            Value::Null => Vec::new(),
            Value::String(text) => STANDARD.decode(text)?,
            numbers => serde_json::from_value(numbers.clone())?,
        };
        let mut json = object.json().clone();
        if !patch.is_empty() {
            let patch: Option<json_patch::Patch> = serde_json::from_slice(&patch)?;
            json_patch::patch(&mut json, &patch.unwrap_or_default())?;
        }
        Ok(Object::new(json))
    }
}
