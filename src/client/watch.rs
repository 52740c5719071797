//! The changes to what one feed covers, from `kube::runtime`'s watcher, or from listings where there is no watch.

use std::borrow::Cow;

use futures::StreamExt;
use kube::{
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::watcher::{self, Event, watcher},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Api, ApiError, Feed};
use crate::{
    host::{Wait, timeouts},
    model::Object,
};

pub enum Update {
    /// All that there is now.
    Listed(Vec<Object>),
    Applied(Object),
    Deleted(Object),
}

/// Passes updates on. It ends only if the first listing fails, or once the kind is no longer served.
pub async fn run(api: &Api, feed: &Feed, mut pass_on: impl FnMut(Update)) -> ApiError {
    let mut has_listed = false;
    if feed.resource.can("watch") {
        match follow(api, feed, &mut has_listed, &mut pass_on).await {
            error if matches!(error.code(), Some(403 | 405)) => {}
            error => return error,
        }
    }
    loop {
        match feed.list(api).await {
            Ok(listing) => pass_on(Update::Listed(listing.objects)),
            Err(error) if !has_listed || error.is_absent() => return error,
            Err(_) => {}
        }
        has_listed = true;
        tokio::time::sleep(timeouts().silence * 2).await;
    }
}

async fn follow(api: &Api, feed: &Feed, has_listed: &mut bool, pass_on: &mut impl FnMut(Update)) -> ApiError {
    let (client, resource, params) = (api.client.clone(), ApiResource::from(&feed.resource), feed.params());
    let objects = match feed.key.namespace.as_str() {
        "" => kube::Api::<Untyped>::all_with(client, &resource),
        namespace => kube::Api::namespaced_with(client, namespace, &resource),
    };
    let (label_selector, field_selector) = (params.label_selector, params.field_selector);
    let mut events = watcher(objects, watcher::Config { label_selector, field_selector, ..Default::default() }).boxed();
    let (mut listed, mut trouble) = (Vec::new(), None);
    loop {
        match events.next().await.expect("a watcher has no end") {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(new)) => listed.push(feed.resource.object(new.json)),
            Ok(Event::InitDone) => {
                (*has_listed, trouble) = (true, None);
                pass_on(Update::Listed(std::mem::take(&mut listed)));
            }
            Ok(Event::Apply(new)) => pass_on(Update::Applied(feed.resource.object(new.json))),
            Ok(Event::Delete(old)) => pass_on(Update::Deleted(feed.resource.object(old.json))),
            Err(error) => {
                let error = api_error(error);
                let is_busy =
                    error.status().is_some_and(|status| status.code == 429 && !status.is_failed_webhook_call());
                let wait = trouble.get_or_insert_with(|| Wait::polling_slowly(timeouts().propagation));
                if matches!(error.code(), Some(403..=405)) || (!*has_listed && !is_busy) {
                    return error;
                } else if !wait.again().await {
                    if !*has_listed {
                        return error;
                    }
                    trouble = None;
                }
            }
        }
    }
}

fn api_error(error: watcher::Error) -> ApiError {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::SerdeError(_)) | NoResourceVersion => {
            ApiError::of_reply(405, b"it cannot be watched")
        }
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => ApiError::Refused(status.into()),
    }
}

/// An object as plain JSON. `DynamicObject` would take every schema apart and put it together again.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
struct Untyped {
    json: Value,
    metadata: ObjectMeta,
}

impl From<Value> for Untyped {
    fn from(json: Value) -> Self {
        let resource_version = json["metadata"]["resourceVersion"].as_str().map(Into::into);
        Self { json, metadata: ObjectMeta { resource_version, ..ObjectMeta::default() } }
    }
}

impl kube::Resource for Untyped {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
