//! Running the stand-ins: a loop that writes what they want whenever the cluster changes.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{
    aggregated, calls, cert_manager,
    change::{Change, StandIn},
    server::Server,
};
use crate::{
    cluster::{
        Access, Api, ApiError, ClusterError,
        egress::{Egress, EgressAddress},
        https,
        mirror::{BINDINGS, DEFINITIONS, Kind, Mirror, ROLES},
        pki::{Authority, Identity},
    },
    evidence::cluster::StandInLog,
    model::{
        KubeVersion, Objects,
        hook::{Hook, HookKind},
    },
};

const ADMISSION: &str = "admissionregistration.k8s.io";
/// What certificates and CAs are written to.
const TARGETS: [Kind; 5] = [
    DEFINITIONS,
    Kind::built_in(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    Kind::built_in(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
    Kind::built_in("apiregistration.k8s.io", "APIService", "apiservices"),
    Kind::built_in("", "Secret", "secrets"),
];
/// What tells where a call leads.
const WIRING: [Kind; 8] = [
    Kind::built_in("", "Service", "services"),
    Kind::built_in("", "Pod", "pods"),
    Kind::built_in("apps", "Deployment", "deployments"),
    Kind::built_in("apps", "StatefulSet", "statefulsets"),
    Kind::built_in("apps", "DaemonSet", "daemonsets"),
    Kind::built_in("apps", "ReplicaSet", "replicasets"),
    Kind::built_in("batch", "Job", "jobs"),
    Kind { only: "reason=FailedCreate", ..Kind::built_in("", "Event", "events") },
];
/// A root, an intermediate, a leaf and its injection each take a pass. More than this is a fight with another writer.
const PASSES: usize = 12;
/// A refused write may be let through later with no change that the mirror sees.
const RETRY: Duration = Duration::from_secs(1);

/// The stand-ins of one cluster. They stop when this is dropped.
pub struct StandIns {
    state: Arc<State>,
    tasks: Mutex<JoinSet<()>>,
}

pub(super) struct State {
    pub mirror: Mirror,
    /// Signs what the stack would make at run time.
    pub authority: Authority,
    api: Api,
    version: KubeVersion,
    /// Set where no pods run, so that servers are played as well as cert-manager.
    egress: Option<EgressAddress>,
    log: Mutex<StandInLog>,
    /// Two passes at once would each issue a key.
    turn: tokio::sync::Mutex<()>,
}

/// What another process needs in order to go on playing the same stand-ins.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    authority: Identity,
    egress: Option<EgressAddress>,
}

impl StandIns {
    /// All three with an [`Egress`], and cert-manager alone without.
    pub fn start(access: &Access, egress: Option<Egress>) -> Result<Self, ClusterError> {
        Ok(Self::start_as(Authority::new("shakedown-stand-in")?, access, egress))
    }

    pub async fn resume(access: &Access, handover: Handover) -> Result<Self, ClusterError> {
        let egress = match handover.egress {
            Some(address) => Some(Egress::bind(address).await.map_err(ClusterError::Socket)?),
            None => None,
        };
        let Identity { certificate, key } = handover.authority;
        Ok(Self::start_as(Authority::from_pem(&certificate, &key)?, access, egress))
    }

    fn start_as(authority: Authority, access: &Access, egress: Option<Egress>) -> Self {
        let api = access.api();
        let mut kinds = [&TARGETS[..], &cert_manager::KINDS].concat();
        if egress.is_some() {
            kinds.extend([&WIRING[..], &ROLES, &BINDINGS, &[aggregated::endpoints_kind(access.version)]].concat());
        }
        let state = Arc::new(State {
            mirror: Mirror::start(&api, kinds),
            authority,
            api,
            version: access.version,
            egress: egress.as_ref().map(Egress::address),
            log: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(state.clone().follow());
        if let Some(egress) = egress {
            let state = state.clone();
            tasks.spawn(
                async move { https::serve_all(|| egress.accept(), |dial| calls::serve(state.clone(), dial)).await },
            );
        }
        Self { state, tasks: Mutex::new(tasks) }
    }

    /// Whether these objects count on a cert-manager.
    pub fn are_needed_by(objects: &Objects) -> bool {
        cert_manager::is_used_by(objects)
    }

    /// Serves the kinds of cert-manager that these objects use and nothing defines.
    pub async fn serve_kinds(&self, objects: &Objects) -> Result<(), ClusterError> {
        cert_manager::define(&self.state.api.as_manager(StandIn::CertManager.manager()), objects).await
    }

    /// Returns once all that was written before this call has been acted on.
    pub async fn settled(&self) -> Result<(), ClusterError> {
        let _turn = self.state.turn.lock().await;
        self.state.mirror.refresh(|_| true).await?;
        self.state.converge().await?;
        Ok(())
    }

    pub fn log(&self) -> StandInLog {
        self.state.log().clone()
    }

    /// Stops playing, and lets go of the socket.
    pub async fn hand_over(&self) -> Handover {
        let mut tasks = std::mem::take(&mut *self.tasks.lock().unwrap_or_else(PoisonError::into_inner));
        tasks.shutdown().await;
        Handover { authority: self.state.authority.identity(), egress: self.state.egress.clone() }
    }
}

impl State {
    pub fn log(&self) -> MutexGuard<'_, StandInLog> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count_call(&self, by: StandIn) {
        let mut log = self.log();
        log.calls += 1;
        log.took_part.insert(by.to_string());
    }

    async fn follow(self: Arc<Self>) {
        loop {
            let (changed, began) = (self.mirror.changed(), Instant::now());
            let is_idle = self.plan(&self.mirror.objects()).is_empty();
            // An install is a stream of changes, and the server needs the processor more.
            let rest = began.elapsed() * 12;
            let is_done = is_idle || {
                let _turn = self.turn.lock().await;
                // Watches of different kinds overtake each other, and no write may rest on such a picture.
                self.mirror.refresh(|_| true).await.is_ok() && self.converge().await.is_ok_and(|all| all)
            };
            tokio::time::sleep(if is_done { rest } else { rest.max(RETRY / 10) }).await;
            if is_done {
                changed.await;
            } else {
                let _ = tokio::time::timeout(RETRY, changed).await;
            }
        }
    }

    /// Writes until nothing more is wanted, which gives `true`, or nothing more gets through.
    async fn converge(&self) -> Result<bool, ApiError> {
        let mut stalls = 0;
        for _ in 0..PASSES {
            let changes = self.plan(&self.mirror.objects());
            if changes.is_empty() {
                return Ok(true);
            }
            let results = join_all(changes.iter().map(|change| change.write(&self.api))).await;
            // One pass may fail whole because what it read has changed since.
            stalls += usize::from(results.iter().all(Result::is_err));
            for (change, result) in changes.iter().zip(results) {
                match result {
                    Ok(()) => drop(self.log().took_part.insert(change.by.to_string())),
                    Err(error @ ApiError::Unreachable(_)) => return Err(error),
                    Err(error) => {
                        tracing::debug!(%error, object = %change.object.id(), "a stand-in's write was refused")
                    }
                }
            }
            self.mirror.refresh(|kind| changes.iter().any(|change| change.object.id().kind == kind.kind)).await?;
            if stalls == 2 {
                break;
            }
        }
        Ok(false)
    }

    fn plan(&self, objects: &Objects) -> Vec<Change> {
        if self.egress.is_none() && cert_manager::is_installed(objects) {
            return Vec::new();
        }
        let mut changes = cert_manager::issue(objects, &self.authority);
        let owners = Hook::OWNER_KINDS.iter().flat_map(|kind| objects.of_kind(kind));
        for injection in owners.filter_map(|owner| cert_manager::inject(objects, owner)) {
            self.log().supplied.remove(injection.object.id());
            changes.push(injection);
        }
        if self.egress.is_some() {
            let called: BTreeSet<_> = Hook::all(objects).filter_map(|hook| hook.service()).collect();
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
            self.log().supplied.extend(bundles.first().map(|(hook, _)| hook.owner.id().clone()));
            changes.extend(Change::inject(
                StandIn::WebhookServer,
                bundles.iter().map(|(hook, pem)| (*hook, pem.as_str())),
            ));
        }
        if server.hooks.iter().any(|hook| hook.kind == HookKind::AggregatedApi) {
            changes.extend(aggregated::publish(objects, server, self.version));
        }
        changes
    }
}
