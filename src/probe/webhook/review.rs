//! An AdmissionReview, sent straight to the pod behind a webhook.
//!
//! Through the API server, the work of all the webhooks would be seen only together.

use bytes::Bytes;
use http::{
    Request, StatusCode,
    header::{CONTENT_TYPE, HOST},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::backend::{Backend, Obstacle};
use crate::{
    cluster::Cluster,
    evidence::{Resource, probe::Operation},
    host::timeouts,
    model::{Object, webhook::Webhook},
};

/// Twice the largest object that an API server takes.
const LARGEST_REPLY: usize = 6 << 20;

/// The server took the request, and broke down over it.
#[derive(Debug, thiserror::Error)]
pub enum Breakdown {
    #[error("it answers a direct request with {0}")]
    Status(StatusCode),
    #[error("it closes the connection with no answer")]
    HungUp,
}

pub struct Reviewer<'a> {
    pub cluster: &'a Cluster,
    pub hook: &'a Webhook<'a>,
    pub backend: &'a Backend<'a>,
    pub resource: &'a Resource,
}

impl Reviewer<'_> {
    /// The `response` to a dry run. An update changes nothing.
    pub async fn review(&self, operation: Operation, object: &Object) -> Result<Value, Obstacle> {
        let mut reply = tokio::time::timeout(timeouts().answer, self.post(self.request(operation, object))).await??;
        Ok(reply.get_mut("response").map(Value::take).unwrap_or_default())
    }

    fn request(&self, operation: Operation, object: &Object) -> Value {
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
                "operation": operation,
                "userInfo": {"username": "shakedown", "uid": "shakedown", "groups": ["system:authenticated"]},
                "object": (operation != Operation::Delete).then(|| object.json()),
                "oldObject": (operation != Operation::Create).then(|| object.json()),
                "dryRun": true,
                "options": {"apiVersion": "meta.k8s.io/v1", "kind": format!("{operation:?}Options"), "dryRun": ["All"]},
            },
        })
    }

    async fn post(&self, review: Value) -> Result<Value, Obstacle> {
        let stream = TokioIo::new(self.backend.connect(self.cluster).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
        let request = Request::post(self.hook.path()).header(HOST, &self.backend.host);
        let request = request.header(CONTENT_TYPE, "application/json").body(Full::new(Bytes::from(review.to_string())));
        let response = sender.send_request(request?).await.map_err(|_| Breakdown::HungUp)?;
        if !response.status().is_success() {
            return Err(Breakdown::Status(response.status()).into());
        }
        Ok(serde_json::from_slice(&Limited::new(response.into_body(), LARGEST_REPLY).collect().await?.to_bytes())?)
    }
}
