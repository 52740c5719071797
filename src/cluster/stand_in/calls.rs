//! Answering what the API server dials: webhooks admit, conversions relabel, and aggregated APIs are empty.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::{Instant, timeout_at},
};

use super::{
    change::StandIn,
    runner::State,
    server::{Pods, Server, Silence},
};
use crate::{
    cluster::{
        Stream,
        https::{self, ServeError},
        pki::Identity,
    },
    model::{Object, Objects, hook::Hook},
};

/// How long a controller gets to make a workload's first pod or fail to. It is not made to wait longer, as the call
/// may be about that very pod.
const FIRST_POD: Duration = Duration::from_millis(500);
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
            let objects = state.mirror.objects();
            let callers = Hook::all(&objects).filter(|hook| is_called_at(&objects, hook, &host));
            state.log().unfollowed.extend(callers.map(|hook| hook.owner.id().clone()));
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

fn is_called_at(objects: &Objects, hook: &Hook<'_>, host: &str) -> bool {
    match hook.service().and_then(|(id, _)| objects.get(&id)) {
        Some(service) => is_at(service, host) || service.at("/spec/externalName").text() == host,
        None => url::Url::parse(hook.client.get("url").text()).is_ok_and(|url| url.host_str() == Some(host)),
    }
}

async fn identity_at(state: &State, host: &str, port: i64) -> Result<Identity, Silence> {
    let deadline = Instant::now() + FIRST_POD;
    let mut is_fresh = false;
    loop {
        let changed = state.mirror.changed();
        match judge(state, host, port) {
            Ok((identity, Pods::Admitted)) => return Ok(identity),
            Ok((identity, _)) if timeout_at(deadline, changed).await.is_err() => return Ok(identity),
            Ok(_) => {}
            Err(silence) if is_fresh => return Err(silence),
            // A refusal must not rest on a mirror that lags. Custom kinds are left out: listing them may call us.
            Err(_) => {
                let _ = state.mirror.refresh(|kind| !kind.custom).await;
                is_fresh = true;
            }
        }
    }
}

fn judge(state: &State, host: &str, port: i64) -> Result<(Identity, Pods), Silence> {
    let objects = state.mirror.objects();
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

fn answer(state: &State, path: &str, mut review: Value) -> Option<Value> {
    let segments: Vec<_> = path.trim_matches('/').split('/').collect();
    let Some(mut request) = review.get_mut("request").map(Value::take) else {
        return match segments[..] {
            ["apis", group, version] => Some(json!({
                "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{group}/{version}"), "resources": [],
            })),
            ["apis", _, _, _, ..] => {
                state.count_call(StandIn::AggregatedApi);
                None
            }
            _ => None,
        };
    };
    state.count_call(StandIn::WebhookServer);
    let response = if review["kind"] == "ConversionReview" {
        let mut objects = request.get_mut("objects")?.take();
        for object in objects.as_array_mut()?.iter_mut().filter_map(Value::as_object_mut) {
            object.insert("apiVersion".into(), request["desiredAPIVersion"].clone());
        }
        json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects})
    } else {
        json!({"uid": request["uid"], "allowed": true})
    };
    Some(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
}
