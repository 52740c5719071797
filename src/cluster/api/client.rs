//! One request to the API server, with a deadline.

use std::{
    collections::HashMap,
    error::Error,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use kube::client::Body;
use serde_json::Value;

use super::OwnWrites;
use crate::evidence::install::Resource;

/// Two webhooks that each use their whole 30 s still fit, and the server itself gives up at 60 s.
const DEADLINE: Duration = Duration::from_secs(75);

/// A handle on an API server. Clones share what was discovered.
#[derive(Clone)]
pub struct Api {
    pub(super) client: kube::Client,
    pub(super) manager: &'static str,
    pub(super) discovered: Arc<Mutex<HashMap<String, Vec<Resource>>>>,
    pub(super) own_writes: OwnWrites,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The server answered, and said no.
    #[error("{message}")]
    Refused { code: u16, reason: String, message: String },
    #[error("no matches for kind \"{kind}\" in version \"{api_version}\"")]
    NotServed { kind: String, api_version: String },
    /// The server did not answer: a fault of the machine.
    #[error("the API server does not answer: {0}")]
    Unreachable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether the object, or its whole kind, does not exist.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::NotServed { .. } | Self::Refused { code: 404, .. })
    }

    /// Whether it is the user who lacks a right, as opposed to admission turning an object down.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { code: 403, message, .. } if message.contains("is forbidden: User \""))
    }

    pub(super) fn unreachable(error: impl Error) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }

    pub(super) fn from_status(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message =
            status["message"].as_str().map_or_else(|| String::from_utf8_lossy(body).trim().into(), Into::into);
        Self::Refused { code, reason: status["reason"].as_str().unwrap_or_default().into(), message }
    }
}

impl Api {
    pub fn new(client: kube::Client, own_writes: OwnWrites) -> Self {
        Self { client, manager: super::MANAGER, discovered: Arc::default(), own_writes }
    }

    /// The same server, written to under another field manager.
    pub fn as_manager(&self, manager: &'static str) -> Self {
        Self { manager, ..self.clone() }
    }

    /// Gets any path, such as that of an aggregated API.
    pub async fn fetch(&self, path: &str) -> Result<Value, ApiError> {
        json(self.send(Request::get(path), Bytes::new()).await?.body())
    }

    pub(super) async fn send(&self, head: http::request::Builder, body: Bytes) -> Result<Response<Bytes>, ApiError> {
        let request = head.body(body).map_err(ApiError::unreachable)?;
        let exchange = async {
            loop {
                let began = Instant::now();
                let response =
                    self.client.send(request.clone().map(Body::from)).await.map_err(ApiError::unreachable)?;
                let (head, body) = response.into_parts();
                let body = body.collect_bytes().await.map_err(ApiError::unreachable)?;
                let (method, path) = (request.method(), request.uri().path());
                tracing::trace!(%method, path, status = head.status.as_u16(), ms = began.elapsed().as_millis());
                match head.status {
                    status if status.is_success() => return Ok(Response::from_parts(head, body)),
                    // The server sheds load, or its cache is behind. A webhook's denial has no such header.
                    StatusCode::TOO_MANY_REQUESTS | StatusCode::GATEWAY_TIMEOUT
                        if head.headers.contains_key(http::header::RETRY_AFTER) =>
                    {
                        if request.method() == http::Method::GET && String::from_utf8_lossy(&body).contains("webhook") {
                            return Err(ApiError::from_status(head.status.as_u16(), &body));
                        }
                        tokio::time::sleep(Duration::from_millis(50)).await;
                    }
                    status => return Err(ApiError::from_status(status.as_u16(), &body)),
                }
            }
        };
        tokio::time::timeout(DEADLINE, exchange).await.map_err(ApiError::unreachable)?
    }
}

pub(super) fn json(body: &[u8]) -> Result<Value, ApiError> {
    serde_json::from_slice(body).map_err(ApiError::unreachable)
}
