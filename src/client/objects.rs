//! Reading and writing objects.

use http::{
    HeaderValue, StatusCode,
    header::{ACCEPT, WARNING},
};
use kube::{
    Resource as _,
    api::{DeleteParams, DynamicObject, GetParams, ListParams, Patch, PatchParams, PostParams},
    core::Request,
};
use serde_json::{Value, json};

use super::{Api, ApiError, api::json};
use crate::{
    evidence::Resource,
    model::{Object, Status},
};

/// Not every aggregated API can leave an object's content out.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    pub dry_run: bool,
    /// Take fields over from other managers. Only for [`Api::apply`].
    pub force: bool,
    /// Reply with metadata alone, which spares the server encoding a large CRD again.
    pub metadata_only: bool,
    /// In place of a pod's own. Only for [`Api::delete`].
    pub grace_seconds: Option<u32>,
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
    pub resource_version: String,
}

impl Api {
    /// An object, or `None` if there is none. `namespace` is ignored for a kind that has none.
    pub async fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Result<Option<Object>, ApiError> {
        match self.send(collection(resource, namespace).get(name, &GetParams::default())?).await {
            Err(error) if error.is_absent() => Ok(None),
            found => Ok(Some(Object::new(json(found?.body())?))),
        }
    }

    /// An empty `namespace` lists all of them.
    pub async fn list(&self, resource: &Resource, namespace: &str, params: &ListParams) -> Result<Listing, ApiError> {
        self.read_list(resource, collection(resource, namespace).list(params)?).await
    }

    pub async fn list_metadata(
        &self,
        of: &Resource,
        namespace: &str,
        params: &ListParams,
    ) -> Result<Listing, ApiError> {
        let mut request = collection(of, namespace).list(params)?;
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(METADATA_LIST));
        self.read_list(of, request).await
    }

    async fn read_list(&self, resource: &Resource, request: http::Request<Vec<u8>>) -> Result<Listing, ApiError> {
        let mut list = json(self.send(request).await?.body())?;
        let items = if let Some(Value::Array(items)) = list.get_mut("items").map(Value::take) { items } else { vec![] };
        Ok(Listing {
            objects: items.into_iter().map(|item| resource.object(item)).collect(),
            resource_version: list["metadata"]["resourceVersion"].as_str().unwrap_or_default().into(),
        })
    }

    /// Server-side apply.
    pub async fn apply(&self, object: &Object, options: WriteOptions) -> Result<Reply, ApiError> {
        let (resource, collection) = self.place_of(object).await?;
        if object.json()["metadata"]["name"].is_null() {
            let words = format!("from {}: cannot use generate name with apply", object.name());
            return Err(ApiError::Refused(Status::new(422, "Invalid", &words)));
        }
        // Apply refuses unknown fields whatever this says, and the strict parser only costs time.
        let params = PatchParams { force: options.force, ..self.patch_params(options).validation_ignore() };
        self.write(&resource, collection.patch(object.name(), &params, &Patch::Apply(object.json()))?, options).await
    }

    pub async fn create(&self, object: &Object, options: WriteOptions) -> Result<Reply, ApiError> {
        let (resource, collection) = self.place_of(object).await?;
        let params = PostParams { dry_run: options.dry_run, field_manager: Some(self.manager.into()) };
        let mut request = collection.create(&params, object.json().to_string().into_bytes())?;
        // kubectl asks for this, and `PostParams` cannot.
        let strict = format!("{}&fieldValidation=Strict", request.uri());
        *request.uri_mut() = strict.parse().map_err(ApiError::unreachable)?;
        self.write(&resource, request, options).await
    }

    /// A list is sent as a JSON patch, and a map as a merge patch: a strategic one for a built-in kind.
    pub async fn patch(&self, of: &Object, patch: &Value, options: WriteOptions) -> Result<Reply, ApiError> {
        let (resource, collection) = self.place_of(of).await?;
        let patch = match patch {
            Value::Array(_) => Patch::Json(serde_json::from_value(patch.clone()).map_err(ApiError::unreachable)?),
            _ if of.id().is_built_in() => Patch::Strategic(patch),
            _ => Patch::Merge(patch),
        };
        self.write(&resource, collection.patch(of.name(), &self.patch_params(options), &patch)?, options).await
    }

    /// Merges into the `status` subresource.
    pub async fn patch_status(&self, of: &Object, status: &Value, options: WriteOptions) -> Result<Reply, ApiError> {
        self.patch_subresource(of, "status", &json!({"status": status}), options).await
    }

    pub async fn patch_subresource(
        &self,
        of: &Object,
        name: &str,
        patch: &Value,
        options: WriteOptions,
    ) -> Result<Reply, ApiError> {
        let (resource, collection) = self.place_of(of).await?;
        // A pod's subresources hold lists of containers, which must be merged by name.
        let patch = if of.is("Pod") && name != "status" { Patch::Strategic(patch) } else { Patch::Merge(patch) };
        self.write(
            &resource,
            collection.patch_subresource(name, of.name(), &self.patch_params(options), &patch)?,
            options,
        )
        .await
    }

    /// Deletes in the background. An object that is gone already is no error.
    pub async fn delete(&self, object: &Object, options: WriteOptions) -> Result<(), ApiError> {
        let params = DeleteParams {
            dry_run: options.dry_run,
            grace_period_seconds: options.grace_seconds,
            ..DeleteParams::background()
        };
        let deletion = async {
            let mut request = self.place_of(object).await?.1.delete(object.name(), &params)?;
            // The reply would be the whole CRD.
            if object.is("CustomResourceDefinition") {
                request.headers_mut().insert(ACCEPT, HeaderValue::from_static(METADATA));
            }
            self.send(request).await
        };
        deletion.await.map(drop).or_else(|error| if error.is_absent() { Ok(()) } else { Err(error) })
    }

    async fn place_of(&self, object: &Object) -> Result<(Resource, Request), ApiError> {
        let resource = self.resource(object.api_version(), &object.id().kind).await?;
        let collection = collection(&resource, object.namespace());
        Ok((resource, collection))
    }

    fn patch_params(&self, options: WriteOptions) -> PatchParams {
        PatchParams { dry_run: options.dry_run, ..PatchParams::apply(self.manager) }
    }

    async fn write(
        &self,
        resource: &Resource,
        mut request: http::Request<Vec<u8>>,
        options: WriteOptions,
    ) -> Result<Reply, ApiError> {
        if options.metadata_only {
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static(METADATA));
        }
        let response = self.send(request).await?;
        // A warning is `299 - "text"`, quoted much as JSON quotes.
        let warnings = (response.headers().get_all(WARNING).iter())
            .filter_map(|header| serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok());
        let object = resource.object(json(response.body())?);
        Ok(Reply { object, created: response.status() == StatusCode::CREATED, warnings: warnings.collect() })
    }
}

fn collection(resource: &Resource, namespace: &str) -> Request {
    let namespace = Some(namespace).filter(|namespace| resource.namespaced && !namespace.is_empty());
    Request::new(DynamicObject::url_path(&resource.into(), namespace))
}
