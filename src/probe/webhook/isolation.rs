//! Makes the API server call one webhook, and nothing else.
//!
//! A plain dry run says little: an ignored failure leaves no trace, and the first webhook that fails hides the rest.
//! So a temporary configuration, named to be consulted first, holds a copy of each webhook that fails closed and takes
//! only objects with a label of its own. After each copy comes a stop, a webhook whose Service does not exist. A request
//! thus ends with the copy's failure, with its denial, or at the stop, which proves that the copy has answered. A stop
//! that asks for another version than the one sent makes the server call a conversion webhook in the same way.

use serde_json::{Value, json};

use crate::{
    client::{Api, ApiError, WriteOptions, answer, own},
    evidence::{Resource, probe::Answer},
    host::{Wait, timeouts},
    model::{
        Object,
        webhook::{Webhook, WebhookKind},
    },
};

const LABEL: &str = "shakedown.test/probe";
const STOP: &str = "stop.probe.shakedown.test";
const DRY_RUN: WriteOptions = WriteOptions { dry_run: true, force: false, metadata_only: true, grace_seconds: None };

/// One request to make.
pub struct Trial<'a> {
    pub hook: Webhook<'a>,
    pub sample: Object,
    /// The sample's kind, in the version that the hook is to get.
    pub wanted: Resource,
}

/// One answer for each trial.
pub async fn run(api: &Api, trials: &[Trial<'_>]) -> Result<Vec<Answer>, ApiError> {
    if trials.is_empty() {
        return Ok(Vec::new());
    }
    let name = format!("0-0-shakedown-probe-{:08x}", fastrand::u32(..));
    let canary = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}});
    let mut webhooks = vec![stop(&name, "canary", &api.resource("v1", "ConfigMap").await?)];
    for (index, trial) in trials.iter().enumerate() {
        webhooks.extend(trial.copy(&name, &index.to_string()));
        webhooks.push(stop(&name, &index.to_string(), &trial.wanted));
    }
    let configuration = own::object(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        "",
        &name,
        json!({"webhooks": webhooks}),
    );
    let mut temporary = Temporary { api: api.clone(), object: Some(configuration.clone()) };
    let untried = |reason: String| vec![Answer::Untried(reason); trials.len()];
    let answers = match refusal(api.create(&configuration, WriteOptions::default()).await)? {
        Some(words) => untried(format!("the harness may not add a webhook configuration of its own: {words}")),
        None => match await_uptake(api, &marked(&Object::new(canary), &name, "canary")).await? {
            Some(obstacle) => untried(obstacle),
            None => {
                let calls = trials.iter().enumerate().map(|(index, trial)| trial.make(api, &name, index.to_string()));
                futures::future::try_join_all(calls).await?
            }
        },
    };
    refusal(api.delete(&configuration, WriteOptions::default()).await)?;
    temporary.object = None;
    Ok(answers)
}

/// Removes the configuration if the run is interrupted.
struct Temporary {
    api: Api,
    object: Option<Object>,
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let (Some(object), Ok(runtime)) = (self.object.take(), tokio::runtime::Handle::try_current()) {
            let api = self.api.clone();
            runtime.spawn(async move { api.delete(&object, WriteOptions::default()).await });
        }
    }
}

/// The server's words, if it said no.
fn refusal<T>(result: Result<T, ApiError>) -> Result<Option<String>, ApiError> {
    Ok(answer(result)?.err().map(|status| status.to_string()))
}

/// Waits until requests reach the stops, or says what is in their way.
async fn await_uptake(api: &Api, canary: &Object) -> Result<Option<String>, ApiError> {
    let mut wait = Wait::polling(timeouts().propagation);
    loop {
        match refusal(api.create(canary, DRY_RUN).await)? {
            Some(words) if words.contains(STOP) => return Ok(None),
            words if !wait.again().await => return Ok(Some(not_reached(words.as_deref()))),
            _ => {}
        }
    }
}

fn not_reached(words: Option<&str>) -> String {
    format!("the request did not get as far as the hook: {}", words.unwrap_or("it was admitted without it"))
}

fn marked(object: &Object, run: &str, tag: &str) -> Object {
    object.edited(|json| json["metadata"]["labels"][LABEL] = format!("{run}-{tag}").into())
}

fn webhook(name: String, run: &str, tag: &str, resource: &Resource, client: Value) -> Value {
    json!({
        "name": name,
        "clientConfig": client,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "matchPolicy": "Equivalent",
        "objectSelector": {"matchLabels": {LABEL: format!("{run}-{tag}")}},
        "rules": [{
            "apiGroups": [resource.group],
            "apiVersions": [resource.version],
            "resources": [resource.plural],
            "operations": ["CREATE"],
        }],
    })
}

fn stop(run: &str, tag: &str, resource: &Resource) -> Value {
    webhook(format!("{tag}.{STOP}"), run, tag, resource, json!({"service": {"namespace": "default", "name": run}}))
}

fn copy_name(tag: &str) -> String {
    format!("{tag}.copy.probe.shakedown.test")
}

impl Trial<'_> {
    fn copy(&self, run: &str, tag: &str) -> Option<Value> {
        let mut copy = webhook(copy_name(tag), run, tag, &self.wanted, self.hook.client.value.clone());
        for key in ["admissionReviewVersions", "timeoutSeconds"] {
            copy[key] = self.hook.entry.get(key).value.clone();
        }
        self.hook.is_admission().then_some(copy)
    }

    async fn make(&self, api: &Api, run: &str, tag: String) -> Result<Answer, ApiError> {
        let sample = marked(&self.sample, run, &tag);
        // The server holds a POST to a new CRD back for two seconds. Applying an object that is absent creates it too.
        let words = refusal(match sample.name() == super::sample::NAME && !sample.id().is_built_in() {
            true => api.apply(&sample, DRY_RUN).await,
            false => api.create(&sample, DRY_RUN).await,
        })?;
        let words = words.map(|words| words.replace(&copy_name(&tag), self.hook.name));
        Ok(words.map_or_else(|| Answer::Untried(not_reached(None)), |words| interpret(&self.hook, words)))
    }
}

fn interpret(hook: &Webhook<'_>, words: String) -> Answer {
    /// How the server says that it reached a webhook, which then broke down over the request.
    const ERRORED: [&str; 3] = ["an error on the server", "stream error", "the server rejected our request"];
    /// How it says that it did not, as against a conversion webhook's own complaint.
    const TRANSPORT: [&str; 6] =
        ["https://", "the server ", "x509", "root certificates", "couldn't get version/kind", "service \""];
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    if words.contains(STOP) {
        Answer::Answered
    } else if words.contains(&format!("admission webhook \"{}\" denied", hook.name)) {
        Answer::Denied(words)
    } else if !hook.is_blamed_by(&words) {
        Answer::Untried(not_reached(Some(&words)))
    } else if says(&ERRORED) {
        errored(&words)
    } else if hook.kind == WebhookKind::Conversion && !says(&TRANSPORT) {
        Answer::Denied(words)
    } else {
        Answer::Failed(words)
    }
}

/// The object was of the harness's making, so the stack is not blamed.
pub fn errored(words: &str) -> Answer {
    Answer::Untried(format!(
        "the webhook returned an error for the synthetic test object, and a scenario can apply a real one: {words}"
    ))
}
