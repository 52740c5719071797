//! The stream of changes to one kind.

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http::{Request, header::ACCEPT};
use http_body_util::BodyExt;
use kube::client::Body;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use super::{
    Api, ApiError,
    client::json,
    objects::{BRIEF, collection_path, typed, with_query},
};
use crate::{evidence::install::Resource, model::Object};

#[derive(Clone, Debug)]
pub enum WatchEvent {
    /// Added or modified.
    Put(Object),
    Deleted(Object),
}

pub type Events = BoxStream<'static, Result<WatchEvent, ApiError>>;

impl Api {
    /// Watches on from the version of a listing. The stream ends when the server closes it. An
    /// error with code 410 means that changes were lost, and that the caller must list again.
    pub async fn watch(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        from: &str,
    ) -> Result<Events, ApiError> {
        self.watch_as(resource, namespace, query, from, "application/json").await
    }

    /// Like [`Api::watch`] over all namespaces, with only the metadata of each object.
    pub async fn watch_briefly(&self, resource: &Resource, from: &str) -> Result<Events, ApiError> {
        self.watch_as(resource, "", &[], from, BRIEF).await
    }

    async fn watch_as(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        from: &str,
        accept: &str,
    ) -> Result<Events, ApiError> {
        let query = [query, &[("watch", "true"), ("resourceVersion", from)]].concat();
        let request = Request::get(with_query(collection_path(resource, namespace), &query));
        let request = request.header(ACCEPT, accept).body(Body::empty());
        let response =
            self.client.send(request.map_err(ApiError::unreachable)?).await.map_err(ApiError::unreachable)?;
        let (head, body) = response.into_parts();
        if !head.status.is_success() {
            let body = body.collect_bytes().await.map_err(ApiError::unreachable)?;
            return Err(ApiError::from_status(head.status.as_u16(), &body));
        }
        let reader = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        let resource = resource.clone();
        let events = FramedRead::new(reader, LinesCodec::new()).map(move |line| {
            let mut event = json(line.map_err(ApiError::unreachable)?.as_bytes())?;
            let object = event["object"].take();
            match event["type"].as_str() {
                Some("ADDED" | "MODIFIED") => Ok(WatchEvent::Put(typed(&resource, object))),
                Some("DELETED") => Ok(WatchEvent::Deleted(typed(&resource, object))),
                _ => {
                    let code = object["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
                    Err(ApiError::from_status(code, object.to_string().as_bytes()))
                }
            }
        });
        Ok(events.boxed())
    }
}
