//! What the stand-ins share, and the loop that writes what they want whenever the cluster changes.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use futures::future::join_all;
use parking_lot::Mutex;

use super::{
    aggregated, cert_manager,
    change::{Change, StandIn},
    server::Server,
    watched::Watched,
};
use crate::{
    client::{Api, ApiError, Cache, Kind, answer},
    evidence::cluster::StandInLog,
    host::{timeouts, tls::pki::Authority},
    model::{
        KubeVersion, Objects,
        webhook::{Webhook, WebhookKind},
    },
    provider::{Access, egress::EgressAddress},
};

const ADMISSION: &str = "admissionregistration.k8s.io";
/// What certificates and CAs are written to.
const TARGETS: [Kind; 5] = [
    Kind::CRD,
    Kind::new(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    Kind::new(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
    Kind::new("apiregistration.k8s.io", "APIService", "apiservices"),
    Kind::new("", "Secret", "secrets"),
];
/// What tells where a call leads.
const WIRING: [Kind; 8] = [
    Kind::new("", "Service", "services"),
    Kind::new("", "Pod", "pods"),
    Kind::new("apps", "Deployment", "deployments"),
    Kind::new("apps", "StatefulSet", "statefulsets"),
    Kind::new("apps", "DaemonSet", "daemonsets"),
    Kind::new("apps", "ReplicaSet", "replicasets"),
    Kind::new("batch", "Job", "jobs"),
    Kind::new("", "Event", "events"),
];
/// A root, an intermediate, a leaf and its injection each take a pass. More than this is a fight with another writer.
const PASSES: usize = 12;

pub struct State {
    pub watched: Watched,
    /// Signs what the stack would make at run time.
    pub authority: Authority,
    pub api: Api,
    version: KubeVersion,
    /// Set where no pods run, so that servers are played as well as cert-manager.
    pub egress: Option<EgressAddress>,
    pub log: Mutex<StandInLog>,
    /// Two passes at once would each issue a key.
    turn: tokio::sync::Mutex<()>,
}

impl State {
    pub fn new(authority: Authority, access: &Access, cache: &Cache, egress: Option<EgressAddress>) -> Self {
        let mut kinds = [&TARGETS[..], &cert_manager::KINDS].concat();
        if egress.is_some() {
            let endpoints = [aggregated::endpoints_kind(access.version)];
            kinds.extend([&WIRING[..], &Kind::ROLES, &Kind::BINDINGS, &endpoints].concat());
        }
        let (watched, (log, turn)) = (Watched { cache: cache.clone(), kinds }, Default::default());
        Self { watched, authority, api: access.api(), version: access.version, egress, log, turn }
    }

    pub fn count_call(&self, by: StandIn) {
        let mut log = self.log.lock();
        log.calls += 1;
        log.took_part.insert(by.to_string());
    }

    pub async fn follow(self: Arc<Self>) {
        loop {
            let changed = self.watched.cache.changed();
            let is_followed = self.watched.follow(|_| true).await.is_ok();
            let began = Instant::now();
            let is_idle = self.plan(&self.watched.objects()).is_empty();
            // An install is a stream of changes, and the server needs the processor more.
            let rest = (began.elapsed() * 12).max(timeouts().silence / 20);
            let is_done = is_followed && (is_idle || self.converge().await.is_ok_and(|all| all));
            tokio::time::sleep(if is_done { rest } else { rest.max(timeouts().silence / 5) }).await;
            // A refused write may be let through later with no change that the cache sees.
            _ = tokio::time::timeout(if is_done { timeouts().stage } else { timeouts().silence * 2 }, changed).await;
        }
    }

    /// Writes until nothing more is wanted, which gives `true`, or nothing more gets through.
    pub async fn converge(&self) -> Result<bool, ApiError> {
        let _turn = self.turn.lock().await;
        // Watches of different kinds overtake each other, and no write may rest on such a picture.
        self.watched.refresh(|_| true).await?;
        let mut stalls = 0;
        for _ in 0..PASSES {
            let changes = self.plan(&self.watched.objects());
            if changes.is_empty() {
                return Ok(true);
            }
            let (results, mut written) = (join_all(changes.iter().map(|change| change.write(&self.api))).await, vec![]);
            for (change, result) in changes.iter().zip(results) {
                match answer(result)? {
                    Ok(object) => {
                        self.log.lock().took_part.insert(change.by.to_string());
                        written.push(object);
                    }
                    Err(status) => tracing::debug!(%status, object = %change.object.id(), "a stand-in's write failed"),
                }
            }
            self.watched.cache.catch_up_with(&written).await;
            // One pass may fail whole because what it read has changed since.
            if written.is_empty() {
                stalls += 1;
                if stalls == 2 {
                    break;
                }
                self.watched.refresh(|_| true).await?;
            }
        }
        Ok(false)
    }

    fn plan(&self, objects: &Objects) -> Vec<Change> {
        if self.egress.is_none() && cert_manager::is_installed(objects) {
            return Vec::new();
        }
        let mut changes = cert_manager::issue(objects, &self.authority);
        let owners = Webhook::owners(objects);
        for injection in owners.filter_map(|owner| cert_manager::inject(objects, owner)) {
            self.log.lock().supplied.remove(injection.object.id());
            changes.push(injection);
        }
        if self.egress.is_some() {
            let called: BTreeSet<_> = Webhook::all(objects).filter_map(|hook| hook.service()).collect();
            let servers = called.iter().filter_map(|(service, port)| Server::behind(objects, service, *port).ok());
            changes.extend(servers.flat_map(|server| self.plan_server(objects, &server)));
        }
        changes
    }

    fn plan_server(&self, objects: &Objects, server: &Server<'_>) -> Vec<Change> {
        let mut changes = Vec::new();
        for hooks in server.hooks.chunk_by(|a, b| a.owner.id() == b.owner.id()) {
            let bundles: Vec<_> =
                hooks.iter().filter_map(|hook| Some((hook, server.supplied_bundle(hook, &self.authority)?))).collect();
            self.log.lock().supplied.extend(bundles.first().map(|(hook, _)| hook.owner.id().clone()));
            changes.extend(Change::inject(
                StandIn::WebhookServer,
                bundles.iter().map(|(hook, pem)| (*hook, pem.as_str())),
            ));
        }
        if server.hooks.iter().any(|hook| hook.kind == WebhookKind::AggregatedApi) {
            changes.extend(aggregated::publish(objects, server, self.version));
        }
        changes
    }
}
