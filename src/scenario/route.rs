//! From the address that a step gives to an endpoint that a client can use.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::ServiceAccount,
};
use tokio::time::Instant;
use url::Url;

use super::{
    context::{Attempt, Mode},
    error::Stop,
    load::{self, GATEWAY},
    tunnel::{Destination, Tunnel},
    wait::{End, Watched},
};
use crate::{
    evidence::{inference::Fault, scenario::Failure},
    host::timeouts,
    inference::Endpoint,
    model::Object,
    provider::ClusterError,
    suite::{
        Gateway, Port,
        step::{Address, Route},
    },
};

/// The way to a step's address.
pub struct Way {
    url: Url,
    headers: HeaderMap,
    /// For HTTP, then for gRPC. None for an address outside the cluster.
    tunnels: Option<[Tunnel; 2]>,
    /// The object whose `status.url` this is.
    pub target: Option<Object>,
}

impl Way {
    pub fn endpoint(&self, grpc: bool, timeout: Duration) -> Endpoint {
        let via = self.tunnels.as_ref().map(|tunnels| tunnels[usize::from(grpc)].address);
        Endpoint { url: self.url.clone(), via, headers: self.headers.clone(), timeout }
    }

    pub fn is_inside(&self) -> bool {
        self.tunnels.is_some()
    }

    /// Puts the tunnel's reason in place of "connection closed".
    pub fn clarify<T>(&self, outcome: &mut Result<T, Fault>) {
        let trouble = self.tunnels.iter().flatten().filter_map(Tunnel::take_trouble).last();
        if let (Err(Fault::Unreachable(reason)), Some(trouble)) = (outcome, trouble) {
            *reason = trouble;
        }
    }
}

impl Attempt<'_, '_> {
    pub async fn way(&mut self, route: Route<'_>, grpc_port: Option<&Port>) -> Result<Way, Stop> {
        let namespace = route.namespace.unwrap_or(&self.context.namespace);
        let gateway = self.world.suite.spec.gateway.as_ref();
        let mut target = None;
        let (url, destinations) = match route.address {
            Address::Url(url) if url.contains(GATEWAY) => {
                let url = url.replace(GATEWAY, &load::gateway_inside(self.world.suite).unwrap_or_default());
                (parse(&url)?, gateway.map(through))
            }
            Address::Url(url) => inside_or_not(parse(url)?, grpc_port),
            Address::Service(service) => at_service(Destination::new(service, namespace, route.port), grpc_port)?,
            Address::Target(written) => match written.split_once('/').unwrap_or_default() {
                ("Service", name) => at_service(Destination::new(name, namespace, route.port), grpc_port)?,
                (kind, name) => {
                    let object = target.insert(self.published(kind, namespace, name).await?);
                    self.at_target(object, grpc_port)?
                }
            },
        };
        let mut tunnels = None;
        if let Some([http, grpc]) = destinations {
            self.need_pods()?;
            // A Service's endpoints follow its pods' readiness by a moment, which is not the stack's doing.
            let until = Instant::now() + timeouts().controller_retry;
            while Instant::now() < until && !self.world.leads_somewhere(&http).await && self.may_retry().await {}
            self.record.object.get_or_insert_with(|| http.service.clone());
            tunnels = Some([Tunnel::open(http).await?, Tunnel::open(grpc).await?]);
        }
        Ok(Way { url, headers: self.headers(route).await?, tunnels, target })
    }

    /// Runs `work` while the way's tunnels carry its connections.
    pub async fn along<T>(&self, way: &Way, work: impl Future<Output = T>) -> Result<T, Stop> {
        let Some([http, grpc]) = &way.tunnels else { return Ok(work.await) };
        tokio::select! {
            done = work => Ok(done),
            stop = http.serve(self.world) => Err(stop),
            stop = grpc.serve(self.world) => Err(stop),
        }
    }

    /// How long the next request may take.
    pub fn request_timeout(&self, eventually: bool) -> Duration {
        self.remaining().min(if eventually { timeouts().step } else { Duration::MAX }).max(timeouts().silence * 2)
    }

    /// The target or the Service as it is now, if the way leads into the cluster.
    pub async fn end_of(&self, way: &Way) -> Option<Object> {
        let service = &way.tunnels.as_ref()?[0].destination.service;
        match &way.target {
            Some(target) => self.world.refreshed(std::slice::from_ref(target)).await.pop(),
            None => self.world.get_core("Service", &service.namespace, &service.name).await.unwrap_or_default(),
        }
    }

    /// The events and logs of what is at the end of the way.
    pub async fn explain_way(&self, way: &Way) -> String {
        match self.mode {
            Mode::Glance => String::new(),
            _ => self.world.explain(self.end_of(way).await.as_slice(), true).await,
        }
    }

    async fn published(&mut self, kind: &str, namespace: &str, name: &str) -> Result<Object, Stop> {
        self.need_pods()?;
        let resource = self.world.kind(kind).await?;
        let id = self.record.object.insert(resource.id(namespace, name)).clone();
        let watched = Watched { resource: &resource, namespace, name, labels: "", needs_pods: true };
        let has_url = |objects: &[Object]| objects.iter().any(|object| object.at("/status/url").str().is_some());
        let mut seen = self.wait(&watched, self.deadline, &has_url).await?;
        let failure = match seen.end {
            End::Done => return Ok(seen.objects.swap_remove(0)),
            End::Hopeless(cause) => cause.ends(&format!("{id} has no status.url, and")),
            End::TimedOut if seen.objects.is_empty() => Failure::new(format!("there is no {id}")),
            End::TimedOut | End::Lapsed => Failure::new(format!("{id} has no status.url")),
        };
        Err(Failure { unanswered: true, ..failure.observed(self.world.explain(&seen.objects, false).await) }.into())
    }

    fn at_target(&self, target: &Object, grpc_port: Option<&Port>) -> Result<(Url, Option<[Destination; 2]>), Stop> {
        let written = target.at("/status/url").text();
        let url = Url::parse(written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| Stop::failed(format!("the status.url of {} is no HTTP URL: {written}", target.id())))?;
        if let Some(gateway) = &self.world.suite.spec.gateway {
            // This cannot fail between http and https.
            let _ = url.set_scheme(if gateway.tls { "https" } else { "http" });
            return Ok((url, Some(through(gateway))));
        }
        match inside_or_not(url, grpc_port) {
            // Only a cluster that existed before the run can have names in this machine's DNS.
            (_, None) if self.context.variables["provider"] != "kubeconfig" => {
                Err(Stop::Mistake(format!("to reach {written}, the suite needs a `gateway`")))
            }
            found => Ok(found),
        }
    }

    async fn headers(&self, route: Route<'_>) -> Result<HeaderMap, Stop> {
        let mut headers = HeaderMap::new();
        for (name, value) in route.headers {
            let bad = |_| Stop::Mistake(format!("the header {name} cannot have that value"));
            headers.insert(name.parse::<HeaderName>().map_err(Stop::mistake)?, value.parse().map_err(bad)?);
        }
        if let Some(account) = route.account {
            let bearer = HeaderValue::try_from(format!("Bearer {}", self.token(account).await?));
            headers.insert(AUTHORIZATION, bearer.map_err(Stop::mistake)?);
        }
        Ok(headers)
    }

    async fn token(&self, account: &str) -> Result<String, Stop> {
        let (namespace, name) = account.split_once('/').unwrap_or((&self.context.namespace, account));
        let accounts = kube::Api::<ServiceAccount>::namespaced(self.world.cluster.access().client.clone(), namespace);
        let request = TokenRequest { spec: TokenRequestSpec::default(), ..TokenRequest::default() };
        match accounts.create_token_request(name, &Default::default(), &request).await {
            Ok(granted) => Ok(granted.status.map(|status| status.token).unwrap_or_default()),
            Err(kube::Error::Api(_)) if self.context.history().has_gap => Err(self.waits_on_controller()),
            Err(kube::Error::Api(status)) => {
                Err(Failure::new(format!("the ServiceAccount {namespace}/{name} gets no token"))
                    .observed(status.message)
                    .into())
            }
            Err(error) => Err(Stop::abort(ClusterError::from(error))),
        }
    }
}

fn parse(url: &str) -> Result<Url, Stop> {
    Url::parse(url).map_err(|error| Stop::Mistake(format!("the URL is not valid: {error}")))
}

/// The gateway's ports for HTTP and for gRPC.
pub fn through(gateway: &Gateway) -> [Destination; 2] {
    [gateway.port.as_ref(), gateway.grpc_port.as_ref().or(gateway.port.as_ref())]
        .map(|port| Destination { node_port: gateway.node_port, ..Destination::new(&gateway.service, "default", port) })
}

fn with_grpc(http: Destination, grpc_port: Option<&Port>) -> [Destination; 2] {
    let grpc = Destination {
        port: grpc_port.cloned().or(http.port.clone()),
        prefer_grpc: grpc_port.is_none(),
        ..http.clone()
    };
    [http, grpc]
}

fn at_service(http: Destination, grpc_port: Option<&Port>) -> Result<(Url, Option<[Destination; 2]>), Stop> {
    let url = parse(&format!("http://{}.{}.svc.cluster.local", http.service.name, http.service.namespace))?;
    Ok((url, Some(with_grpc(http, grpc_port))))
}

fn inside_or_not(url: Url, grpc_port: Option<&Port>) -> (Url, Option<[Destination; 2]>) {
    let inside = Destination::of_host(url.host_str().unwrap_or_default(), url.port_or_known_default());
    (url, inside.map(|http| with_grpc(http, grpc_port)))
}
