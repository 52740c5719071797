//! HTTP requests whose replies are bounded in size and time.

use std::{error::Error, net::SocketAddr, time::Duration};

use http::{HeaderMap, HeaderValue, Method, StatusCode, header::HOST};
use serde_json::Value;
use tokio::time::Instant;
use url::{Position, Url};

use crate::{evidence::inference::Fault, host, host::root_cause, redact::clip};

pub(super) const MAX_REPLY: usize = 32 << 20;
const MAX_QUOTE: usize = 600;

/// Where requests go.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The address as the server knows it. Paths are added to its own.
    pub url: Url,
    /// A local tunnel to connect to instead of the URL's host. The tunnel vouches for its far end, so a
    /// certificate seen through it is not verified.
    pub via: Option<SocketAddr>,
    pub headers: HeaderMap,
    /// How long one request may take, its reply included.
    pub timeout: Duration,
}

impl Endpoint {
    pub(super) fn authority(&self) -> &str {
        let written = self.headers.get(HOST).and_then(|host| host.to_str().ok());
        written.unwrap_or(&self.url[Position::BeforeHost..Position::AfterPort])
    }

    /// The URL of `path`, without the credentials and the query, which may be secret.
    pub fn describe(&self, path: &str) -> String {
        let url = self.join(path);
        format!("{}://{}{}", url.scheme(), self.authority(), url.path())
    }

    fn join(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        if !path.is_empty() {
            url.set_path(&format!("{}/{}", self.url.path().trim_end_matches('/'), path.trim_start_matches('/')));
        }
        url.set_query(query.or(self.url.query()));
        url
    }

    pub(super) async fn in_time<T>(&self, request: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let late = Fault::TimedOut { ms: milliseconds(self.timeout) };
        tokio::time::timeout(self.timeout, request).await.unwrap_or(Err(late))
    }
}

/// The start of what a server said.
pub fn quote(said: &[u8]) -> String {
    clip(String::from_utf8_lossy(&said[..said.len().min(MAX_QUOTE * 16)]).trim(), MAX_QUOTE)
}

pub fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

pub(super) fn unreachable(error: &(dyn Error + 'static)) -> Fault {
    Fault::Unreachable(root_cause(error))
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// For each read, how much of the body had come by then, and how long after the headers.
    pub(super) arrivals: Vec<(usize, Duration)>,
}

impl Reply {
    /// Turns a reply with any status but success into a fault.
    pub(super) fn accept(self) -> Result<Self, Fault> {
        if self.status.is_success() {
            return Ok(self);
        }
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let openai = body["error"]["message"].is_string() || body["object"] == "error";
        let well_formed = body["error"].is_string() || openai;
        Err(Fault::Http { status: self.status.as_u16(), body: quote(&self.body), well_formed })
    }
}

/// Every request has a connection of its own, so each is routed afresh, and none follows a redirect.
pub struct Client {
    pub endpoint: Endpoint,
    http: Result<reqwest::Client, Fault>,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Self {
        host::install_crypto();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("shakedown/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .http1_only()
            .no_proxy()
            .pool_max_idle_per_host(0);
        if let Some(via) = endpoint.via {
            builder =
                builder.tls_danger_accept_invalid_certs(true).resolve(endpoint.url.domain().unwrap_or_default(), via);
        } else if endpoint.url.scheme() == "http" {
            // Reading the system's roots takes longer than most requests.
            builder = builder.tls_certs_only([]);
        }
        Self { http: builder.build().map_err(|error| unreachable(&error)), endpoint }
    }

    /// Sends a request. The endpoint's headers win over `headers`.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Reply, Fault> {
        let mut url = self.endpoint.join(path);
        if let Some(via) = self.endpoint.via {
            headers.extend(HeaderValue::from_str(self.endpoint.authority()).map(|host| (HOST, host)));
            // Neither fails on an http or https URL.
            let _ = url.set_port(Some(via.port()));
            if url.domain().is_none() {
                let _ = url.set_ip_host(via.ip());
            }
        }
        headers.extend(self.endpoint.headers.clone());
        let request = self.http.clone()?.request(method, url).headers(headers).body(body);
        let failed = |error: reqwest::Error| unreachable(&error.without_url());
        self.endpoint
            .in_time(async {
                let mut response = request.send().await.map_err(failed)?;
                let start = Instant::now();
                let (mut body, mut arrivals) = (Vec::new(), Vec::new());
                while let Some(chunk) = response.chunk().await.map_err(failed)? {
                    if body.len() + chunk.len() > MAX_REPLY {
                        return Err(Fault::TooLarge { limit: MAX_REPLY });
                    }
                    body.extend(chunk);
                    arrivals.push((body.len(), start.elapsed()));
                }
                Ok(Reply { status: response.status(), headers: response.headers().clone(), body, arrivals })
            })
            .await
    }

    pub(super) async fn get(&self, path: &str) -> Result<Reply, Fault> {
        self.send(Method::GET, path, HeaderMap::new(), Vec::new()).await?.accept()
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Result<Reply, Fault> {
        let headers =
            HeaderMap::from_iter([(http::header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        self.send(Method::POST, path, headers, body.to_string().into_bytes()).await?.accept()
    }
}

/// Reads a reply's JSON as `T`, or says which part does not fit.
pub(super) fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, Fault> {
    let parsed = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json));
    parsed.map_err(|error| Fault::Malformed(format!("{}, in: {}", quote(error.to_string().as_bytes()), quote(json))))
}
