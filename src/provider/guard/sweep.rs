//! Deleting what a run has made, and nothing that has taken its name since.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, future::ready, stream};
use http::{Request, StatusCode, header::CONTENT_TYPE};
use kube::Client;
use serde_json::json;
use tokio::time::timeout;

use super::{
    Made,
    rules::{exchange, object_in},
    shared::Shared,
};
use crate::{
    host::{Wait, timeouts},
    model::Object,
};

/// Returns what does not go, and the definitions that others have begun to use.
pub async fn all(shared: &Shared) -> Vec<Made> {
    let client = &shared.client;
    let (made, sets) = {
        let ledger = shared.ledger.lock();
        (ledger.made.clone(), ledger.stateful_sets.clone())
    };
    let (custom, mut rest): (Vec<_>, Vec<_>) = made.into_iter().rev().partition(|made| !made.id.is_built_in());
    // A webhook whose server has gone would refuse the other deletions.
    rest.sort_by_key(|made| made.id.group != "admissionregistration.k8s.io" && !made.id.is("APIService"));
    // Custom resources go while their controller is still there.
    let held = remove(client, custom, timeouts().propagation).await;
    let (mut going, mut in_use) = (held, Vec::new());
    for made in rest {
        let definition = if made.id.is("CustomResourceDefinition") { get(client, &made).await } else { None };
        match definition {
            Some(definition) if shared.takes_others_along(&definition).await => in_use.push(made),
            _ => going.push(made),
        }
    }
    let left = remove(client, going, timeouts().deletion).await;
    let mut claims = Vec::new();
    for set in &sets {
        claims.extend(shared.claims_of(set).await.unwrap_or_default());
    }
    [in_use, left, remove(client, claims, timeouts().deletion).await].concat()
}

async fn remove(client: &Client, made: Vec<Made>, patience: Duration) -> Vec<Made> {
    let mut wait = Wait::polling_slowly(patience);
    let deletions: Vec<_> = made.iter().map(|made| delete(client, made)).collect();
    let outcomes: Vec<_> = stream::iter(deletions).buffered(4).collect().await;
    let (mut going, mut refused) = (Vec::new(), Vec::new());
    for (made, outcome) in made.into_iter().zip(outcomes) {
        match outcome {
            // A conflict says that the name is another object's by now.
            Some(StatusCode::NOT_FOUND | StatusCode::CONFLICT) => {}
            Some(status) if status.is_success() => going.push(made),
            _ => refused.push(made),
        }
    }
    // One watch for each of them would cost the server more than asking does.
    while !going.is_empty() && wait.again().await {
        let looks: Vec<_> = going.into_iter().map(|made| still_there(client, made)).collect();
        going = stream::iter(looks).buffered(4).filter_map(ready).collect().await;
    }
    [refused, going].concat()
}

async fn delete(client: &Client, made: &Made) -> Option<StatusCode> {
    let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": made.uid}});
    let request = Request::delete(&made.path).header(CONTENT_TYPE, "application/json").body(options.to_string().into());
    Some(timeout(timeouts().answer, exchange(client, request.ok()?)).await.ok()?.ok()?.status())
}

async fn get(client: &Client, made: &Made) -> Option<Object> {
    let request = Request::get(&made.path).body(Bytes::new()).ok()?;
    Some(object_in(&timeout(timeouts().answer, exchange(client, request)).await.ok()?.ok()?))
}

async fn still_there(client: &Client, made: Made) -> Option<Made> {
    get(client, &made).await.is_none_or(|object| object.uid() == made.uid).then_some(made)
}
