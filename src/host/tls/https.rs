//! Answering the API server's calls: JSON over TLS.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::{ServerConfig, sign::SingleCertAndKey};
use serde_json::Value;
use tokio_rustls::TlsAcceptor;

use super::pki::Identity;
use crate::host::{Stream, install_crypto, timeouts};

/// A conversion brings a whole list at once.
const LARGEST: usize = 256 << 20;

pub type ServeError = Box<dyn Error + Send + Sync>;

pub fn acceptor(identity: &Identity) -> Result<TlsAcceptor, ServeError> {
    let key = identity.certified().ok_or("the key does not fit the certificate")?;
    let config = ServerConfig::builder_with_provider(install_crypto())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
    Ok(TlsAcceptor::from(Arc::new(config)))
}

/// Serves one request and hangs up, so that the next call is routed by the cluster's state at that time.
///
/// `answer` gets the path and the body, which is null if there is none, and gives `None` for "not found".
pub async fn serve_one<F: Future<Output = Option<Value>>>(
    stream: impl Stream,
    identity: &Identity,
    answer: impl Fn(String, Value) -> F,
) -> Result<(), ServeError> {
    let (tls, answer) = (acceptor(identity)?, &answer);
    let service = service_fn(move |request: Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, LARGEST).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        let reply = answer(head.uri.path().to_owned(), serde_json::from_slice(&body).unwrap_or_default()).await;
        let status = if reply.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
        let body = reply.map(|json| Bytes::from(json.to_string())).unwrap_or_default();
        Response::builder().status(status).header(CONTENT_TYPE, "application/json").body(Full::new(body))
    });
    let exchange = async {
        let stream = tls.accept(stream).await?;
        Ok(http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service).await?)
    };
    tokio::time::timeout(timeouts().request, exchange).await?
}

/// Serves each connection that `accept` gives, side by side. Dropping the future ends them all.
pub async fn serve_all<S, A, F>(accept: impl Fn() -> A, serve: impl Fn(S) -> F)
where
    A: Future<Output = std::io::Result<S>>,
    F: Future<Output = Result<(), ServeError>> + Send + 'static,
{
    let mut connections = tokio::task::JoinSet::new();
    loop {
        tokio::select! {
            accepted = accept() => match accepted {
                Ok(stream) => drop(connections.spawn(serve(stream))),
                // Out of descriptors, most likely, which passes as connections end.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            Some(ended) = connections.join_next() => if let Ok(Err(error)) = ended {
                tracing::debug!(%error, "a connection broke off");
            },
        }
    }
}
