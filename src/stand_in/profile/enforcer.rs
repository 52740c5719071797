//! Serving a profile's webhooks, and putting them in force.

use std::{collections::BTreeSet, net::TcpListener, sync::Arc};

use futures::future::try_join_all;
use kube::core::{
    DynamicObject, Status,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{
    objects::{self, CONSTRAINTS, MUTATE, VALIDATE},
    rules::Rules,
};
use crate::{
    client::{Api, ApiError, Cache, Kind, WriteOptions, own},
    host::tls::{
        https,
        pki::{Authority, Identity},
    },
    model::{Depth, Object, Profile},
    provider::{Access, Callback, ClusterError, ClusterRequest, access::until},
    stand_in::watched::Watched,
};

const NAMESPACES: Kind = Kind::new("", "Namespace", "namespaces");
/// The cluster's own, some of which it may make only after it is ready.
const SYSTEM: [&str; 4] = ["kube-system", "kube-public", "kube-node-lease", "local-path-storage"];

/// A profile in force. Once this is dropped, the cluster admits no pod to a governed namespace.
pub struct Enforcer {
    judge: Arc<Judge>,
    /// A second handle on the socket that is being served.
    listener: TcpListener,
    serving: AbortOnDropHandle<()>,
}

/// What another process needs, besides the socket, in order to go on enforcing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handover {
    rules: Rules,
    identity: Identity,
}

struct Judge {
    settings: Handover,
    watched: Watched,
    /// The paths that have been called.
    called: Mutex<BTreeSet<String>>,
}

impl Enforcer {
    /// Governs `default` and every namespace made from now on, but for those that the request exempts.
    pub async fn start(
        access: &Access,
        cache: &Cache,
        request: &ClusterRequest,
        callback: Callback,
    ) -> Result<Self, ClusterError> {
        let api = access.api().as_manager("shakedown-profile");
        let present = api.list(&NAMESPACES.resource("v1"), "", &Default::default()).await?.objects;
        let given = present.iter().map(Object::name).filter(|name| *name != "default").chain(SYSTEM);
        let rules = Rules {
            profile: request.profile,
            exempt: given.map(String::from).chain(request.profile_exempt.iter().cloned()).collect(),
            guards_low_ports: request.provider.depth() == Depth::Pods && access.version.minor >= 22,
        };
        let authority = Authority::new("shakedown-profile")?;
        let port = callback.listener.local_addr().map_err(ClusterError::Socket)?.port();
        let identity = authority.server(&[&callback.host])?;
        let enforcer = Self::resume(cache, Handover { rules: rules.clone(), identity }, callback.listener)?;

        let options = WriteOptions::default();
        for namespace in present.iter().filter(|namespace| !rules.exempt.contains(namespace.name())) {
            let governed = rules.namespace(namespace, &Value::Null);
            api.patch(namespace, &json!(json_patch::diff(namespace.json(), governed.json())), options).await?;
        }
        let objects =
            objects::of(request.profile, &format!("https://{}:{port}", callback.host), &authority.certificate);
        try_join_all(objects.iter().map(|object| create_unless_given(&api, object))).await?;
        until("the API server to call the profile's webhooks", || enforcer.judge.is_in_force(&api)).await?;
        Ok(enforcer)
    }

    pub fn resume(cache: &Cache, settings: Handover, listener: TcpListener) -> Result<Self, ClusterError> {
        let kinds = match settings.rules.profile {
            Profile::Openshift => [&[NAMESPACES, Kind::CRD, CONSTRAINTS][..], &Kind::ROLES, &Kind::BINDINGS].concat(),
            _ => Vec::new(),
        };
        let judge =
            Arc::new(Judge { settings, watched: Watched { cache: cache.clone(), kinds }, called: Mutex::default() });
        let socket =
            listener.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(listener.try_clone()?));
        let (socket, server) = (socket.map_err(ClusterError::Socket)?, judge.clone());
        let serve = move |(stream, _): (tokio::net::TcpStream, _)| {
            let judge = server.clone();
            async move {
                stream.set_nodelay(true)?;
                https::serve_one(stream, &judge.settings.identity, |path, review| judge.review(path, review)).await
            }
        };
        let serving = tokio::spawn(async move { https::serve_all(|| socket.accept(), serve).await });
        Ok(Self { judge, listener, serving: AbortOnDropHandle::new(serving) })
    }

    /// Stops serving. Calls queue at the returned socket until another process accepts them.
    pub fn hand_over(&self) -> Result<(Handover, TcpListener), ClusterError> {
        self.serving.abort();
        Ok((self.judge.settings.clone(), self.listener.try_clone().map_err(ClusterError::Socket)?))
    }
}

async fn create_unless_given(api: &Api, object: &Object) -> Result<(), ApiError> {
    match api.create(object, WriteOptions::default()).await {
        Err(error) if error.code() != Some(409) => Err(error),
        _ => Ok(()),
    }
}

impl Judge {
    /// The API server takes up a new configuration a moment after it has stored it.
    async fn is_in_force(&self, api: &Api) -> Result<(), String> {
        let trial = own::object("v1", "Namespace", "", "shakedown-profile-trial", json!({}));
        let outcome = api.create(&trial, WriteOptions { dry_run: true, ..WriteOptions::default() }).await;
        let called = self.called.lock();
        // A webhook that was given may refuse the trial between our two.
        if called.contains(MUTATE) && (called.contains(VALIDATE) || outcome.is_err()) {
            return Ok(());
        }
        Err(outcome.map_or_else(|error| error.to_string(), |_| "it admits without them".to_owned()))
    }

    async fn review(&self, path: String, review: Value) -> Option<Value> {
        let request: AdmissionRequest<DynamicObject> =
            from_value::<AdmissionReview<_>>(review).ok()?.try_into().ok()?;
        let sent = Object::new(json!(request.object.as_ref()?));
        let admitted = if sent.is("Pod") {
            // Old servers fill the namespace in only after admission.
            self.pod(&sent.edited(|json| json["metadata"]["namespace"] = json!(request.namespace))).await
        } else {
            Ok(self.settings.rules.namespace(&sent, &json!(request.old_object)))
        };
        let mut response = AdmissionResponse::from(&request);
        // A pod that no constraint admits is refused only at the end, since a later webhook may yet mend it.
        match (path.as_str(), admitted) {
            (MUTATE, Ok(admitted)) => {
                response = response.with_patch(json_patch::diff(sent.json(), admitted.json())).ok()?
            }
            (VALIDATE, Err(message)) => {
                (response.allowed, response.result) = (false, Status::failure(&message, "Forbidden").with_code(403));
            }
            (MUTATE | VALIDATE, _) => {}
            _ => return None,
        }
        self.called.lock().insert(path);
        Some(json!(response.into_review()))
    }

    /// The namespace and the grant may be only milliseconds older than the pod, and the cache not have them yet.
    async fn pod(&self, pod: &Object) -> Result<Object, String> {
        let judge = || self.settings.rules.pod(&self.watched.objects(), pod);
        let _ = self.watched.refresh(|kind| kind == NAMESPACES || Kind::BINDINGS.contains(&kind)).await;
        if let Ok(admitted) = judge() {
            return Ok(admitted);
        }
        let _ = self.watched.refresh(|_| true).await;
        judge()
    }
}
