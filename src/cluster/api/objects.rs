//! Reading and writing objects.

use bytes::Bytes;
use http::{
    Method, Request, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, WARNING},
};
use serde_json::{Value, json};

use super::{Api, ApiError, client::json};
use crate::{
    evidence::install::Resource,
    model::{Object, ObjectId},
};

/// The field manager of all that the harness writes on the user's behalf.
pub const MANAGER: &str = "shakedown";
/// Asks for an object's metadata alone.
pub(super) const BRIEF: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    pub dry_run: bool,
    /// Take fields over from other managers. Only for [`Api::apply`].
    pub force: bool,
    /// Reply with metadata alone, which spares the server encoding a large CRD again.
    pub brief: bool,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub object: Object,
    pub created: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub objects: Vec<Object>,
    /// Where a watch goes on from.
    pub resource_version: String,
}

impl Api {
    /// An object, or `None` if there is none. `namespace` is ignored for a kind that has none.
    pub async fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Result<Option<Object>, ApiError> {
        let path = self.for_reading(resource, object_path(resource, namespace, name)?, &[]);
        match self.fetch(&path).await {
            Err(error) if error.is_absent() => Ok(None),
            found => Ok(Some(Object::new(found?))),
        }
    }

    /// An empty `namespace` lists all of them. `query` takes `labelSelector` and `fieldSelector`.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Listing, ApiError> {
        self.list_as(resource, namespace, query, "application/json").await
    }

    /// Like [`Api::list`], with only the metadata of each object.
    pub async fn list_briefly(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Listing, ApiError> {
        let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        self.list_as(resource, namespace, query, accept).await
    }

    async fn list_as(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        accept: &str,
    ) -> Result<Listing, ApiError> {
        let path = self.for_reading(resource, collection_path(resource, namespace), query);
        let mut list = json(self.send(Request::get(path).header(ACCEPT, accept), Bytes::new()).await?.body())?;
        let items = if let Value::Array(items) = list["items"].take() { items } else { Vec::new() };
        Ok(Listing {
            objects: items.into_iter().map(|item| typed(resource, item)).collect(),
            resource_version: list["metadata"]["resourceVersion"].as_str().unwrap_or_default().into(),
        })
    }

    /// Whether a copy of a kind that has reached this version holds all that was written to the stack.
    pub fn is_current(&self, resource: &Resource, version: u64) -> bool {
        self.own_writes.least_for(resource).is_some_and(|least| version >= least.max(1))
    }

    /// CRDs come from the server's cache where that is enough. From etcd, every schema would be decoded again.
    fn for_reading(&self, resource: &Resource, path: String, query: &[(&str, &str)]) -> String {
        let least = self.own_writes.least_for(resource).filter(|_| resource.group == "apiextensions.k8s.io");
        let (least, mut query) = (least.map(|version| version.to_string()), query.to_vec());
        query.extend(least.as_deref().map(|version| ("resourceVersion", version)));
        with_query(path, &query)
    }

    /// Server-side apply.
    pub async fn apply(&self, object: &Object, options: WriteOptions) -> Result<Reply, ApiError> {
        let resource = self.resource(object.api_version(), &object.id().kind).await?;
        if object.json()["metadata"]["name"].is_null() {
            return Err(invalid(format!("from {}: cannot use generate name with apply", object.name())));
        }
        let path = object_path(&resource, object.namespace(), object.name())?;
        // Apply refuses unknown fields whatever this says, and the strict parser only costs time.
        let mut query = vec![("fieldValidation", "Ignore")];
        query.extend(options.force.then_some(("force", "true")));
        self.write(&resource, (Method::PATCH, path, query), ("application/apply-patch+yaml", object.json()), options)
            .await
    }

    pub async fn create(&self, object: &Object, options: WriteOptions) -> Result<Reply, ApiError> {
        let resource = self.resource(object.api_version(), &object.id().kind).await?;
        let target =
            (Method::POST, collection_path(&resource, object.namespace()), vec![("fieldValidation", "Strict")]);
        self.write(&resource, target, ("application/json", object.json()), options).await
    }

    /// A list is sent as a JSON patch, and a map as a merge patch: a strategic one for a built-in kind.
    pub async fn patch(&self, of: &Object, patch: &Value, options: WriteOptions) -> Result<Reply, ApiError> {
        let resource = self.resource(of.api_version(), &of.id().kind).await?;
        let kind = match patch {
            Value::Array(_) => "application/json-patch+json",
            _ if of.id().is_built_in() => "application/strategic-merge-patch+json",
            _ => "application/merge-patch+json",
        };
        let target = (Method::PATCH, object_path(&resource, of.namespace(), of.name())?, Vec::new());
        self.write(&resource, target, (kind, patch), options).await
    }

    /// Merges into the `status` subresource.
    pub async fn patch_status(&self, of: &Object, status: &Value, options: WriteOptions) -> Result<Reply, ApiError> {
        let resource = self.resource(of.api_version(), &of.id().kind).await?;
        let target = (Method::PATCH, object_path(&resource, of.namespace(), of.name())? + "/status", Vec::new());
        self.write(&resource, target, ("application/merge-patch+json", &json!({"status": status})), options).await
    }

    /// Deletes in the background. An object that is gone already is no error.
    pub async fn delete(&self, object: &Object, options: WriteOptions) -> Result<(), ApiError> {
        let dry_run: &[&str] = if options.dry_run { &["All"] } else { &[] };
        let body =
            json!({"kind": "DeleteOptions", "apiVersion": "v1", "propagationPolicy": "Background", "dryRun": dry_run});
        let deletion = async {
            let resource = self.resource(object.api_version(), &object.id().kind).await?;
            self.own_writes.note_deletion(&resource);
            let head = Request::delete(object_path(&resource, object.namespace(), object.name())?);
            self.send(head.header(CONTENT_TYPE, "application/json"), body.to_string().into()).await
        };
        deletion.await.map(drop).or_else(|error| if error.is_absent() { Ok(()) } else { Err(error) })
    }

    async fn write(
        &self,
        resource: &Resource,
        (method, path, mut query): (Method, String, Vec<(&str, &str)>),
        (content_type, body): (&str, &Value),
        options: WriteOptions,
    ) -> Result<Reply, ApiError> {
        query.push(("fieldManager", self.manager));
        query.extend(options.dry_run.then_some(("dryRun", "All")));
        let head = Request::builder().method(method).uri(with_query(path, &query)).header(CONTENT_TYPE, content_type);
        let head = head.header(ACCEPT, if options.brief { BRIEF } else { "application/json" });
        let response = self.send(head, serde_json::to_vec(body).map_err(ApiError::unreachable)?.into()).await?;
        // A warning is `299 - "text"`, quoted much as JSON quotes.
        let warnings = response
            .headers()
            .get_all(WARNING)
            .iter()
            .filter_map(|header| serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok());
        let object = typed(resource, json(response.body())?);
        if !options.dry_run {
            self.own_writes.note(resource, object.resource_version());
        }
        Ok(Reply { object, created: response.status() == StatusCode::CREATED, warnings: warnings.collect() })
    }
}

impl Resource {
    /// The id that an object of this kind has on the server.
    pub fn id(&self, namespace: &str, name: &str) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, if self.namespaced { namespace } else { "" }, name)
    }
}

/// Items of lists, and brief replies, do not name their own kind.
pub(super) fn typed(resource: &Resource, mut json: Value) -> Object {
    if let Value::Object(map) = &mut json {
        map.insert("apiVersion".into(), resource.api_version().into());
        map.insert("kind".into(), resource.kind.as_str().into());
    }
    Object::new(json)
}

fn invalid(message: String) -> ApiError {
    ApiError::Refused { code: 422, reason: "Invalid".into(), message }
}

fn segment(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

pub(super) fn group_path(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", segment(version)),
        _ => format!("/apis/{}/{}", segment(group), segment(version)),
    }
}

pub(super) fn collection_path(resource: &Resource, namespace: &str) -> String {
    let group = group_path(&resource.group, &resource.version);
    match namespace {
        _ if namespace.is_empty() || !resource.namespaced => format!("{group}/{}", resource.plural),
        _ => format!("{group}/namespaces/{}/{}", segment(namespace), resource.plural),
    }
}

fn object_path(resource: &Resource, namespace: &str, name: &str) -> Result<String, ApiError> {
    // Such a name would address another object, or all of them.
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(invalid(format!(
            "metadata.name: Invalid value: {name:?}: may not be '.' or '..', or hold '/' or '%'"
        )));
    }
    Ok(format!("{}/{}", collection_path(resource, namespace), segment(name)))
}

pub(super) fn with_query(path: String, query: &[(&str, &str)]) -> String {
    format!("{path}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}
