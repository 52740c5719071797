//! Answering what the API server dials: webhooks admit, conversions relabel, and aggregated APIs are empty.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
    conversion::{ConversionRequest, ConversionResponse},
};
use serde_json::{Value, from_value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{
    change::StandIn,
    server::{Pods, Server, Silence},
    state::State,
};
use crate::{
    host::{
        Stream, timeouts,
        tls::{
            https::{self, ServeError},
            pki::Identity,
        },
    },
    model::{Object, Objects, webhook::Webhook},
};

const LONGEST_HEAD: u64 = 16 << 10;

/// Serves one `CONNECT` request.
pub async fn serve(state: Arc<State>, stream: Box<dyn Stream>) -> Result<(), ServeError> {
    let mut stream = BufReader::new(stream);
    let (host, port) = read_target(&mut stream).await?;
    if let Some(address) = loopback(&host) {
        let Ok(mut local) = TcpStream::connect((address, port)).await else {
            return refuse(stream, "connection refused").await;
        };
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        tokio::io::copy_bidirectional(&mut stream, &mut local).await?;
        return Ok(());
    }
    match identity_at(&state, &host, port.into()).await {
        Ok(identity) => {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            https::serve_one(stream, &identity, |path, body| std::future::ready(answer(&state, &path, body))).await
        }
        Err(Silence::Refused(why)) => refuse(stream, &format!("connection refused: {why}")).await,
        Err(Silence::Unfollowed(why)) => {
            let objects = state.watched.objects();
            let callers = Webhook::all(&objects).filter(|hook| is_called_at(&objects, hook, &host));
            state.log.lock().unfollowed.extend(callers.map(|hook| hook.owner.id().clone()));
            refuse(stream, &format!("not reachable at depth api: {why}")).await
        }
    }
}

async fn read_target(stream: &mut BufReader<Box<dyn Stream>>) -> Result<(String, u16), ServeError> {
    let (mut head, mut limited) = (String::new(), stream.take(LONGEST_HEAD));
    while limited.read_line(&mut head).await? > "\r\n".len() {}
    let target = head.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next()?.rsplit_once(':'));
    let (host, port) = target.ok_or("not a CONNECT request")?;
    Ok((host.trim_matches(['[', ']']).to_owned(), port.parse()?))
}

/// The API server quotes the status line in its own error, so the reason goes there.
async fn refuse(mut stream: impl Stream, reason: &str) -> Result<(), ServeError> {
    let reason = reason.replace(['\r', '\n'], " ");
    Ok(stream.write_all(format!("HTTP/1.1 502 {reason}\r\ncontent-length: 0\r\n\r\n").as_bytes()).await?)
}

/// A webhook on this machine's loopback is really called. No name is ever looked up.
fn loopback(host: &str) -> Option<IpAddr> {
    if host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse().ok().filter(IpAddr::is_loopback) }
}

/// Through a proxy, the API server asks for a Service by its name.
fn is_at(service: &Object, host: &str) -> bool {
    service.at("/spec/clusterIP").text() == host || format!("{}.{}.svc", service.name(), service.namespace()) == host
}

fn is_called_at(objects: &Objects, hook: &Webhook<'_>, host: &str) -> bool {
    match hook.service().and_then(|(id, _)| objects.get(&id)) {
        Some(service) => is_at(service, host) || service.at("/spec/externalName").text() == host,
        None => url::Url::parse(hook.client.get("url").text()).is_ok_and(|url| url.host_str() == Some(host)),
    }
}

async fn identity_at(state: &State, host: &str, port: i64) -> Result<Identity, Silence> {
    // A controller gets little time to make a workload's first pod or fail to, as the call may be about that very pod.
    let (mut wait, mut is_fresh) = (state.watched.cache.wait(timeouts().silence), false);
    loop {
        match judge(state, host, port) {
            Ok((identity, pods)) if pods == Pods::Admitted || !wait.again().await => return Ok(identity),
            Ok(_) => {}
            Err(silence) if is_fresh => return Err(silence),
            // A refusal must not rest on a cache that lags. Custom kinds are left out: listing them may call us.
            Err(_) => {
                let _ = state.watched.refresh(|kind| !kind.is_custom()).await;
                is_fresh = true;
            }
        }
    }
}

fn judge(state: &State, host: &str, port: i64) -> Result<(Identity, Pods), Silence> {
    let objects = state.watched.objects();
    let service = objects.of_kind("Service").find(|service| is_at(service, host));
    let service = service.ok_or_else(|| match host.strip_suffix(".svc").and_then(|name| name.split_once('.')) {
        Some((name, namespace)) => Silence::Refused(format!("there is no Service {namespace}/{name}")),
        None => Silence::Unfollowed("it is outside the cluster"),
    })?;
    let server = Server::behind(&objects, service.id(), port)?;
    match server.pods() {
        Pods::Never(why) => Err(Silence::Refused(why)),
        pods => Ok((server.identity(&state.authority)?, pods)),
    }
}

fn answer(state: &State, path: &str, body: Value) -> Option<Value> {
    if body.get("request").is_some() {
        state.count_call(StandIn::WebhookServer);
        return if body["kind"] == "ConversionReview" { convert(body) } else { admit(body) };
    }
    match Vec::from_iter(path.trim_matches('/').split('/'))[..] {
        ["apis", group, version] => {
            Some(json!(APIResourceList { group_version: format!("{group}/{version}"), resources: Vec::new() }))
        }
        ["apis", _, _, _, ..] => {
            state.count_call(StandIn::AggregatedApi);
            None
        }
        _ => None,
    }
}

fn admit(review: Value) -> Option<Value> {
    let request: AdmissionRequest<DynamicObject> = from_value::<AdmissionReview<_>>(review).ok()?.try_into().ok()?;
    Some(json!(AdmissionResponse::from(&request).into_review()))
}

fn convert(review: Value) -> Option<Value> {
    let mut request = ConversionRequest::from_review(from_value(review).ok()?).ok()?;
    let mut objects = std::mem::take(&mut request.objects);
    for object in objects.iter_mut().filter_map(Value::as_object_mut) {
        object.insert("apiVersion".into(), request.desired_api_version.as_str().into());
    }
    Some(json!(ConversionResponse::for_request(request).success(objects).into_review()))
}
