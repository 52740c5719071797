//! What the guard does with a write.

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use kube::{Client, client::Body};
use serde_json::{Value, json};

use super::{Mode, shared::Shared, target::Target};
use crate::model::{Object, diff};

/// These reach into a pod or ask for a token, and change no object.
const NO_WRITES: [&str; 6] = ["attach", "exec", "log", "portforward", "proxy", "token"];
const MOST_FIELDS: usize = 4;

pub type Answer = Result<Response<Bytes>, kube::Error>;

/// What a request writes to, if anything.
pub fn target_of<B>(request: &Request<B>) -> Option<Target> {
    let target = Target::of(request.uri().path()).filter(|_| !request.method().is_safe())?;
    (!target.subresource.as_deref().is_some_and(|name| NO_WRITES.contains(&name))).then_some(target)
}

pub fn reads_secrets<B>(request: &Request<B>) -> bool {
    let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair.starts_with("watch=")));
    !is_watch && Target::of(request.uri().path()).is_some_and(|target| target.plural == "secrets")
}

/// A refusal as an API server words it.
pub fn refusal(code: StatusCode, message: &str) -> Response<Bytes> {
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "status": "Failure",
        "code": code.as_u16(), "reason": reason, "message": message,
    });
    let mut response = Response::new(status.to_string().into());
    *response.status_mut() = code;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub async fn exchange(client: &Client, request: Request<Bytes>) -> Answer {
    let (mut head, body) = client.send(request.map(Body::from)).await?.into_parts();
    head.headers.remove(header::TRANSFER_ENCODING);
    Ok(Response::from_parts(head, body.collect_bytes().await?))
}

pub fn object_in(response: &Response<Bytes>) -> Object {
    Object::new(serde_json::from_slice(response.body()).unwrap_or_default())
}

/// The object of a reply, or the items of a list, which do not name their own kind.
pub fn objects_in(response: &Response<Bytes>) -> Vec<Object> {
    let found = object_in(response);
    let Some(kind) = found.id().kind.strip_suffix("List").filter(|_| found.uid().is_empty()) else {
        return vec![found];
    };
    let typed = |mut item: Value| {
        (item["apiVersion"], item["kind"]) = (found.api_version().into(), kind.into());
        Object::new(item)
    };
    found.at("/items").items().map(|item| item.value.clone()).filter(Value::is_object).map(typed).collect()
}

/// One write on its way.
pub struct Write<'a> {
    pub shared: &'a Shared,
    pub client: &'a Client,
    pub target: Target,
    pub request: Request<Bytes>,
}

impl Write<'_> {
    pub async fn answer(mut self) -> Answer {
        if self.is_dry_run() {
            return exchange(self.client, self.request).await;
        }
        // The reply must be read here, and every client takes whole objects in JSON.
        self.request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        let mode = self.shared.ledger.lock().mode;
        match mode {
            Mode::Closed => return Ok(refusal(StatusCode::FORBIDDEN, "shakedown: the run is over")),
            Mode::Allow => return self.pass_on().await,
            Mode::Refuse if let Some(record) = self.new_revision().await? => {
                return Ok(self.refuse(&[record], "would upgrade a Helm release that was there before"));
            }
            _ => {}
        }
        let old = match self.others_objects().await? {
            Ok(old) => old,
            Err(unread) => return Ok(unread),
        };
        if old.is_empty() && mode == Mode::Rehearse {
            return Ok(refusal(StatusCode::NOT_FOUND, "shakedown: only a rehearsal"));
        } else if old.is_empty() {
            return self.pass_on().await;
        }
        let change = if self.is_deletion() {
            "would be deleted".to_owned()
        } else {
            let outcome = exchange(self.client, self.with(self.request.method(), "dryRun=All")).await?;
            let fields = if outcome.status().is_success() { self.changed_fields(&outcome).await? } else { Vec::new() };
            // Not even the list of an object's managers is touched by a write that changes nothing.
            let Some(named) = fields.chunks(MOST_FIELDS).next() else { return Ok(outcome) };
            format!("would change in {}{}", named.join(", "), if fields.len() > MOST_FIELDS { ", ..." } else { "" })
        };
        Ok(if mode == Mode::Spare { self.spare(&old) } else { self.refuse(&old, &change) })
    }

    fn refuse(&self, objects: &[Object], change: &str) -> Response<Bytes> {
        let mut ledger = self.shared.ledger.lock();
        ledger.changes.extend(objects.iter().map(|object| (object.id().clone(), change.into())));
        if ledger.mode == Mode::Refuse {
            self.shared.refused.cancel();
        }
        refusal(StatusCode::FORBIDDEN, &format!("shakedown: what this run did not make {change}"))
    }

    /// To an uninstall they seem to be gone. A collection that holds any is left whole.
    fn spare(&self, objects: &[Object]) -> Response<Bytes> {
        self.shared.ledger.lock().spared.extend(objects.iter().map(|object| object.id().clone()));
        let mut response = refusal(StatusCode::NOT_FOUND, "shakedown: it is not this run's, and is left alone");
        if self.target.name.is_none() {
            let done = json!({"kind": "Status", "apiVersion": "v1", "status": "Success"});
            (*response.status_mut(), *response.body_mut()) = (StatusCode::OK, done.to_string().into());
        }
        response
    }

    /// Helm begins an upgrade by creating its record. The body may be protobuf, so the server is asked what it holds.
    async fn new_revision(&self) -> Result<Option<Object>, kube::Error> {
        let may_be_record =
            self.target.name.is_none() && matches!(self.target.plural.as_str(), "secrets" | "configmaps");
        if self.request.method() != Method::POST || !may_be_record {
            return Ok(None);
        }
        let object = object_in(&exchange(self.client, self.with(&Method::POST, "dryRun=All")).await?);
        Ok(self.shared.ledger.lock().upgrades_users_release(&object).then_some(object))
    }

    fn is_deletion(&self) -> bool {
        self.request.method() == Method::DELETE || self.target.subresource.as_deref() == Some("eviction")
    }

    /// A deletion with a body has its options there, and the server then ignores those in the query.
    fn is_dry_run(&self) -> bool {
        if self.request.method() == Method::DELETE && !self.request.body().is_empty() {
            let options: Value = serde_json::from_slice(self.request.body()).unwrap_or_default();
            return options["dryRun"][0] == "All";
        }
        self.request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "dryRun=All"))
    }

    /// The same request, from the same user, with another method or one more parameter.
    fn with(&self, method: &Method, parameter: &str) -> Request<Bytes> {
        let (uri, mut request) = (self.request.uri(), self.request.clone());
        let query: Vec<_> = uri.query().into_iter().chain([parameter]).filter(|part| !part.is_empty()).collect();
        *request.uri_mut() = format!("{}?{}", uri.path(), query.join("&")).parse().unwrap_or_else(|_| uri.clone());
        *request.method_mut() = method.clone();
        if method == Method::GET {
            request.body_mut().clear();
            request.headers_mut().remove(header::CONTENT_LENGTH);
        }
        request
    }

    async fn get(&self, path: &str) -> Answer {
        let mut request = self.with(&Method::GET, "");
        *request.uri_mut() = path.parse().unwrap_or_default();
        exchange(self.client, request).await
    }

    /// Those of the objects written to that are not the run's alone, or the reply if they cannot be read.
    async fn others_objects(&self) -> Result<Result<Vec<Object>, Response<Bytes>>, kube::Error> {
        let reply = match &self.target.name {
            Some(name) => self.get(&self.target.path_of(name)).await?,
            None if self.is_deletion() => exchange(self.client, self.with(&Method::GET, "")).await?,
            None => return Ok(Ok(Vec::new())),
        };
        if !reply.status().is_success() {
            return Ok(if reply.status() == StatusCode::NOT_FOUND { Ok(Vec::new()) } else { Err(reply) });
        }
        let mut others = Vec::new();
        for object in objects_in(&reply) {
            if !self.shared.is_own(&object).await
                || (self.is_deletion() && self.shared.takes_others_along(&object).await)
            {
                others.push(object);
            }
        }
        Ok(Ok(others))
    }

    async fn changed_fields(&self, outcome: &Response<Bytes>) -> Result<Vec<String>, kube::Error> {
        let (before, after) = (object_in(&self.get(self.request.uri().path()).await?), object_in(outcome));
        let mut fields: Vec<_> = diff::of_content(&before, &after).iter().map(diff::Change::field).collect();
        let is_status = self.target.subresource.as_deref() == Some("status");
        fields.extend((is_status && before.json()["status"] != after.json()["status"]).then(|| "status".into()));
        Ok(fields)
    }

    async fn pass_on(self) -> Answer {
        let is_deletion = self.is_deletion();
        let response = exchange(self.client, self.request).await?;
        if response.status().is_success() && !is_deletion {
            self.shared.ledger.lock().note(
                &self.target,
                &object_in(&response),
                response.status() == StatusCode::CREATED,
            );
        }
        Ok(response)
    }
}
