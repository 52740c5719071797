//! Sends a mutating webhook its own output.
//!
//! This goes straight to the pod: through the API server, the work of all the webhooks would be seen only together.

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{
    Request,
    header::{CONTENT_TYPE, HOST},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::{
    backend::{Backend, Obstacle},
    sample,
};
use crate::{
    evidence::{Resource, probe::Repetition},
    host::timeouts,
    model::{Object, diff, webhook::Webhook},
    probe::Subject,
};

/// Twice the largest object that an API server takes.
const LARGEST_REPLY: usize = 6 << 20;

pub async fn of(subject: Subject<'_>, hook: &Webhook<'_>, backend: Option<&Backend<'_>>) -> Repetition {
    let (Some(backend), Some(resource)) = (backend, sample::resource_for(hook, subject.served)) else {
        return Repetition::Untried("it is not served by a pod of this cluster".into());
    };
    let webhook = Repeater { subject, hook, backend, resource };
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

struct Repeater<'a> {
    subject: Subject<'a>,
    hook: &'a Webhook<'a>,
    backend: &'a Backend<'a>,
    resource: &'a Resource,
}

impl Repeater<'_> {
    async fn mutate(&self, object: &Object) -> Result<Object, Obstacle> {
        let reply = tokio::time::timeout(timeouts().answer, self.post(self.review(object))).await??;
        let response = &reply["response"];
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

    fn review(&self, object: &Object) -> Value {
        let Resource { group, version, kind, plural, .. } = self.resource;
        let kind = json!({"group": group, "version": version, "kind": kind});
        let resource = json!({"group": group, "version": version, "resource": plural});
        let mut spoken = self.hook.entry.get("admissionReviewVersions").strings();
        let review_version = spoken.find(|version| ["v1", "v1beta1"].contains(version)).unwrap_or("v1");
        json!({
            "apiVersion": format!("admission.k8s.io/{review_version}"),
            "kind": "AdmissionReview",
            "request": {
                "uid": format!("{:032x}", fastrand::u128(..)),
                "kind": kind,
                "resource": resource,
                "requestKind": kind,
                "requestResource": resource,
                "name": object.name(),
                "namespace": object.namespace(),
                "operation": "CREATE",
                "userInfo": {"username": "shakedown", "groups": ["system:authenticated"]},
                "object": object.json(),
                "dryRun": true,
            },
        })
    }

    async fn post(&self, review: Value) -> Result<Value, Obstacle> {
        let stream = TokioIo::new(self.backend.connect(self.subject.cluster).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
        let path = self.hook.client.at("/service/path").str().filter(|path| !path.is_empty()).unwrap_or("/");
        let request = Request::post(path).header(HOST, &self.backend.host).header(CONTENT_TYPE, "application/json");
        let response = sender.send_request(request.body(Full::new(Bytes::from(review.to_string())))?).await?;
        if !response.status().is_success() {
            return Err(format!("it answers a direct request with {}", response.status()).into());
        }
        Ok(serde_json::from_slice(&Limited::new(response.into_body(), LARGEST_REPLY).collect().await?.to_bytes())?)
    }
}
