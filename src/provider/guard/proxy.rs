//! The guard as a server on the loopback address, and what the rest of the harness asks of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    path::Path,
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::{Client, client::Body};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::{
    Made, Mode,
    rules::{self, Write, refusal},
    shared::Shared,
    sweep,
};
use crate::{
    client::Api,
    host::{
        install_crypto, timeouts,
        tls::{
            https::{self, ServeError},
            pki::Authority,
        },
    },
    model::{Object, ObjectId, ProviderKind},
    provider::{ClusterError, access},
};

/// An API server takes far less.
const LARGEST: usize = 64 << 20;

pub struct Guard {
    shared: Arc<Shared>,
    /// What a kubeconfig says of the guard: its cluster and its user.
    entries: [Value; 2],
    _server: AbortOnDropHandle<()>,
}

impl Guard {
    /// Guards the current context of a kubeconfig.
    pub async fn start(kubeconfig: &Path) -> Result<Self, ClusterError> {
        let mut config = access::config(kubeconfig).await?;
        let client = Client::try_from(config.clone())?;
        config.auth_info = Default::default();
        let mut token = [0; 32];
        let drawn = install_crypto().secure_random.fill(&mut token);
        drawn.map_err(|_| ClusterError::provider(ProviderKind::Kubeconfig, "no random numbers"))?;
        let token = hex::encode(token);
        let shared = Arc::new(Shared {
            ledger: Mutex::default(),
            api: Api::new(client.clone()),
            client,
            anonymous: Client::try_from(config)?,
            authorization: format!("Bearer {token}"),
            writes: TaskTracker::new(),
            refused: CancellationToken::new(),
        });
        let authority = Authority::new("shakedown guard")?;
        let tls = https::acceptor(&authority.server(&["127.0.0.1"])?);
        let tls = tls.map_err(|error| ClusterError::provider(ProviderKind::Kubeconfig, error))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(ClusterError::Socket)?;
        let cluster = json!({
            "server": format!("https://{}", listener.local_addr().map_err(ClusterError::Socket)?),
            "certificate-authority-data": BASE64_STANDARD.encode(&authority.certificate),
        });
        let served = shared.clone();
        let server = tokio::spawn(async move {
            let accept = || async { Ok(listener.accept().await?.0) };
            https::serve_all(accept, |stream| served.clone().serve(tls.clone(), stream)).await;
        });
        Ok(Self { shared, entries: [cluster, json!({"token": token})], _server: AbortOnDropHandle::new(server) })
    }

    /// A kubeconfig that leads here, with a context of this name and namespace.
    pub fn kubeconfig(&self, context: &str, namespace: Option<&str>) -> Value {
        let [cluster, user] = &self.entries;
        access::kubeconfig(context, cluster, user, namespace)
    }

    /// Returns the mode that held until now.
    pub fn switch(&self, mode: Mode) -> Mode {
        std::mem::replace(&mut self.shared.ledger.lock().mode, mode)
    }

    /// Whether the run created an object, its owner or its namespace.
    pub fn has_made(&self, object: &Object) -> bool {
        self.shared.ledger.lock().has_made(object)
    }

    pub fn has_written(&self, object: &Object) -> bool {
        self.shared.ledger.lock().written.contains(object.uid())
    }

    /// Each namespace that was written to, or none, with the version and the plural of what was written.
    pub fn places(&self) -> BTreeSet<(String, String, String)> {
        self.shared.ledger.lock().places.clone()
    }

    /// Every Secret that was read, since a command may print one of any namespace.
    pub fn secrets(&self) -> Vec<Object> {
        self.shared.ledger.lock().secrets.values().cloned().collect()
    }

    /// What was to be done to objects that the run did not make, since this was last asked.
    pub fn take_changes(&self) -> BTreeMap<ObjectId, String> {
        std::mem::take(&mut self.shared.ledger.lock().changes)
    }

    /// What an uninstall wanted to remove, and is not the run's alone.
    pub fn spared(&self) -> BTreeSet<ObjectId> {
        self.shared.ledger.lock().spared.clone()
    }

    /// Resolves once a write was refused.
    pub async fn refused(&self) {
        self.shared.refused.cancelled().await;
    }

    /// Ends all writing, and deletes what the run has made. Returns what does not go.
    pub async fn sweep(&self) -> Vec<Made> {
        self.switch(Mode::Closed);
        self.shared.writes.close();
        // A server gives up on a request after a minute.
        _ = tokio::time::timeout(timeouts().request, self.shared.writes.wait()).await;
        sweep::all(&self.shared).await
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, tls: TlsAcceptor, stream: TcpStream) -> Result<(), ServeError> {
        stream.set_nodelay(true)?;
        // An error ends the connection, so that the server's silence is not taken for its refusal.
        let service = service_fn(move |request| self.clone().answer(request));
        let connection = http1::Builder::new().serve_connection(TokioIo::new(tls.accept(stream).await?), service);
        Ok(connection.with_upgrades().await?)
    }

    async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> Result<Response<Body>, ServeError> {
        let client = match request.headers().get(header::AUTHORIZATION) {
            None => return Ok(refusal(StatusCode::UNAUTHORIZED, "Unauthorized").map(Body::from)),
            Some(shown) if *shown != self.authorization => self.anonymous.clone(),
            Some(_) => {
                request.headers_mut().remove(header::AUTHORIZATION);
                self.client.clone()
            }
        };
        let near_end = hyper::upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        for name in [header::HOST, header::TRANSFER_ENCODING, header::ACCEPT_ENCODING] {
            head.headers.remove(name);
        }
        let request = Request::from_parts(head, Limited::new(body, LARGEST).collect().await?.to_bytes());
        if let Some(target) = rules::target_of(&request) {
            let shared = self.clone();
            let write = async move { Write { shared: &shared, client: &client, target, request }.answer().await };
            let response = self.writes.spawn(write).await??;
            return Ok(response.map(Body::from));
        }
        if rules::reads_secrets(&request) {
            let response = rules::exchange(&client, request).await?;
            let secrets = rules::objects_in(&response).into_iter().filter(|object| object.is("Secret"));
            self.ledger.lock().secrets.extend(secrets.map(|secret| (secret.uid().into(), secret)));
            return Ok(response.map(Body::from));
        }
        let mut response = client.send(request.map(Body::from)).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let far_end = hyper::upgrade::on(&mut response);
            tokio::spawn(async move {
                let (near, far) = tokio::try_join!(near_end, far_end).ok()?;
                tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut TokioIo::new(far)).await.ok()
            });
        }
        Ok(response)
    }
}
