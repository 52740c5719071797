//! One request to the API server, with a deadline.

use std::{collections::HashMap, io, sync::Arc, time::Instant};

use bytes::Bytes;
use http::{
    HeaderMap, Method, Request, Response, StatusCode,
    header::{InvalidHeaderValue, RETRY_AFTER},
};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::Value;

use super::ApiError;
use crate::{
    evidence::Resource,
    host::{Wait, causes, timeouts},
    model::Status,
};

/// The field manager of all that the harness writes on the user's behalf.
pub const MANAGER: &str = "shakedown";

/// A handle on an API server. Clones share what was discovered.
#[derive(Clone)]
pub struct Api {
    pub(super) client: kube::Client,
    pub(super) manager: &'static str,
    /// Sent with each request.
    headers: HeaderMap,
    pub(super) discovered: Arc<Mutex<HashMap<String, Vec<Resource>>>>,
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self { client, manager: MANAGER, headers: HeaderMap::new(), discovered: Arc::default() }
    }

    /// The same server, written to under another field manager.
    pub fn as_manager(&self, manager: &'static str) -> Self {
        Self { manager, ..self.clone() }
    }

    /// The same server, to which the harness pretends to be another user, as `kubectl --as` does.
    pub fn as_user(&self, user: &str, groups: &[String]) -> Result<Self, InvalidHeaderValue> {
        let mut api = self.clone();
        api.headers.insert("impersonate-user", user.parse()?);
        for group in groups {
            api.headers.append("impersonate-group", group.parse()?);
        }
        Ok(api)
    }

    /// Gets any path, such as that of an aggregated API.
    pub async fn fetch(&self, path: &str) -> Result<Value, ApiError> {
        let request = Request::get(path).body(Vec::new()).map_err(ApiError::unreachable)?;
        json(self.send(request).await?.body())
    }

    /// Unlike kube's own methods, this keeps the reply's headers, in which the server's warnings are.
    pub(super) async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Bytes>, ApiError> {
        let mut request = request.map(Bytes::from);
        request.headers_mut().extend(self.headers.clone());
        let exchange = async {
            let mut wait = Wait::polling_slowly(timeouts().request);
            loop {
                let began = Instant::now();
                let (head, body) = self.deliver(&request).await?.into_parts();
                let body = body.collect_bytes().await?;
                let (method, path) = (request.method(), request.uri().path());
                tracing::trace!(%method, path, status = head.status.as_u16(), ms = began.elapsed().as_millis());
                if head.status.is_success() {
                    return Ok(Response::from_parts(head, body));
                }
                let error = ApiError::of_reply(head.status.as_u16(), &body);
                // The server sheds load, or its cache is behind. A cache that needs a broken webhook stays so.
                let is_for_good = method == Method::GET && error.status().is_some_and(Status::is_failed_webhook_call);
                let is_busy = matches!(error.code(), Some(429 | 504)) && head.headers.contains_key(RETRY_AFTER);
                if !is_busy || is_for_good {
                    return Err(error);
                }
                if !wait.again().await {
                    return Err(ApiError::Unreachable(error.to_string()));
                }
            }
        };
        tokio::time::timeout(timeouts().request, exchange).await.map_err(ApiError::unreachable)?
    }

    /// A server may close an idle connection just as a request sets out on it. That request is sent once more,
    /// unless it is a JSON patch, which may add to a list each time.
    async fn deliver(&self, request: &Request<Bytes>) -> Result<Response<Body>, kube::Error> {
        let attempt = || self.client.send(request.clone().map(Body::from));
        let may_repeat = request.headers().get(http::header::CONTENT_TYPE).is_none_or(|it| it != JSON_PATCH);
        match attempt().await {
            Err(closed) if may_repeat && is_closed_connection(&closed) => match attempt().await? {
                // The first may have arrived after all, and "already exists" would then be blamed on the stack.
                reply if request.method() == Method::POST && reply.status() == StatusCode::CONFLICT => Err(closed),
                reply => Ok(reply),
            },
            outcome => outcome,
        }
    }
}

const JSON_PATCH: &str = "application/json-patch+json";

fn is_closed_connection(error: &kube::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    causes(error).any(|cause| {
        let kind = cause.downcast_ref().map(io::Error::kind);
        cause.downcast_ref().is_some_and(hyper::Error::is_incomplete_message)
            || matches!(kind, Some(BrokenPipe | ConnectionReset | UnexpectedEof))
    })
}

/// An aggregated API that sends something else has answered all the same.
pub(super) fn json(body: &[u8]) -> Result<Value, ApiError> {
    let unreadable = |error| ApiError::Refused(Status::new(502, "", &format!("the reply is not JSON: {error}")));
    serde_json::from_slice(body).map_err(unreadable)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    /// A server that takes one connection for each of `replies`, and closes it with that status or with no word.
    async fn serving(replies: &'static [Option<u16>]) -> Api {
        crate::host::install_crypto();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for reply in replies {
                let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
                while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
                if let Some(code) = reply {
                    let reply = format!("HTTP/1.1 {code} X\r\ncontent-length: 2\r\n\r\n{{}}");
                    lines.get_mut().write_all(reply.as_bytes()).await.unwrap();
                }
            }
        });
        Api::new(kube::Config::new(url.parse().unwrap()).try_into().unwrap())
    }

    #[rstest]
    #[case::a_read(Method::GET, &[None, Some(200)], Some(200))]
    #[case::a_write(Method::POST, &[None, Some(201)], Some(201))]
    #[case::a_conflict_of_fields(Method::PATCH, &[None, Some(409)], Some(409))]
    #[case::a_create_that_may_have_arrived(Method::POST, &[None, Some(409)], None)]
    #[case::only_once(Method::GET, &[None, None, Some(200)], None)]
    #[tokio::test]
    async fn a_request_on_a_connection_that_closes_is_sent_again(
        #[case] method: Method,
        #[case] replies: &'static [Option<u16>],
        #[case] expected: Option<u16>,
    ) {
        let request = Request::builder().method(method).uri("/api").body(Vec::new()).unwrap();
        let outcome = serving(replies).await.send(request).await;
        assert_eq!(outcome.map_or_else(|error| error.code(), |reply| Some(reply.status().as_u16())), expected);
    }

    #[tokio::test]
    async fn a_json_patch_is_never_sent_twice() {
        let request = Request::patch("/api").header("content-type", JSON_PATCH).body(Vec::new()).unwrap();
        assert!(matches!(serving(&[None, Some(200)]).await.send(request).await, Err(ApiError::Unreachable(_))));
    }
}
