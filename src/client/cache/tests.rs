//! A real server cannot be made to cut or expire a watch at a chosen moment, so its replies are scripted here.

use std::convert::Infallible;

use http::{Request, Response};
use kube::client::Body;
use serde_json::{Value, json};

use super::*;
use crate::client::Kind;

fn map(version: u32) -> Value {
    json!({"metadata": {"name": "a", "namespace": "n", "resourceVersion": version.to_string()}})
}

fn list(version: u32) -> Value {
    json!({"metadata": {"resourceVersion": version.to_string()}, "items": [map(version)]})
}

fn modified(version: u32) -> Value {
    json!({"type": "MODIFIED", "object": map(version)})
}

/// Gives the replies in turn, and returns the log once the object is at `last`, with the queries that were sent.
async fn recorded(replies: Vec<Value>, last: &str) -> (Recording, Vec<String>) {
    let (replies, queries) = (Arc::new(Mutex::new(replies.into_iter())), Arc::new(Mutex::new(Vec::new())));
    let asked = queries.clone();
    let server = tower::service_fn(move |request: Request<Body>| {
        asked.lock().push(request.uri().query().unwrap_or_default().to_owned());
        let reply = replies.lock().next();
        async move {
            let Some(reply) = reply else { return std::future::pending().await };
            Ok::<_, Infallible>(Response::new(Body::from(format!("{reply}\n").into_bytes())))
        }
    });
    let cache = Cache::new(Api::new(kube::Client::new(server, "default")));
    let recording = cache.record();
    cache.follow(vec![Feed::whole(Kind::new("", "ConfigMap", "configmaps").resource("v1"))]).await.unwrap();
    let is_there =
        || cache.get(&ObjectId::core("ConfigMap", "n", "a")).is_some_and(|map| map.resource_version() == last);
    assert!(cache.wait(Duration::from_secs(60)).until(is_there).await);
    let queries = queries.lock().clone();
    (recording, queries)
}

#[tokio::test]
async fn a_watch_that_is_cut_goes_on_where_it_was() {
    let (log, queries) = recorded(vec![list(1), modified(2), modified(3)], "3").await;
    assert_eq!((log.transitions().len(), log.gap()), (3, None));
    assert!(queries[2].ends_with("&resourceVersion=2"), "{queries:?}");
}

#[tokio::test]
async fn a_watch_that_expires_catches_up_and_admits_the_gap() {
    let expired = json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}});
    let (log, _) = recorded(vec![list(1), expired, list(9)], "9").await;
    assert_eq!(log.gap().as_deref(), Some("the watch on configmaps expired, and missed changes"));
}
