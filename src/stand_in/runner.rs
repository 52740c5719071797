//! Starting the stand-ins of a cluster, and handing them over.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{calls, cert_manager, change::StandIn, state::State};
use crate::{
    client::Cache,
    evidence::cluster::StandInLog,
    host::tls::{
        https,
        pki::{Authority, Identity},
    },
    model::{ObjectId, Objects},
    provider::{
        Access, ClusterError,
        egress::{Egress, EgressAddress},
    },
};

/// The stand-ins of one cluster. They stop when this is dropped.
pub struct StandIns {
    state: Arc<State>,
    tasks: Mutex<JoinSet<()>>,
}

/// What another process needs in order to go on playing the same stand-ins.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    authority: Identity,
    egress: Option<EgressAddress>,
}

impl StandIns {
    /// All three with an [`Egress`], and cert-manager alone without.
    pub fn start(access: &Access, cache: &Cache, egress: Option<Egress>) -> Result<Self, ClusterError> {
        Ok(Self::start_as(Authority::new("shakedown-stand-in")?, access, cache, egress))
    }

    pub async fn resume(access: &Access, cache: &Cache, handover: Handover) -> Result<Self, ClusterError> {
        let egress = match handover.egress {
            Some(address) => Some(Egress::bind(address).await.map_err(ClusterError::Socket)?),
            None => None,
        };
        let Identity { certificate, key } = handover.authority;
        Ok(Self::start_as(Authority::from_pem(&certificate, &key)?, access, cache, egress))
    }

    fn start_as(authority: Authority, access: &Access, cache: &Cache, egress: Option<Egress>) -> Self {
        let state = Arc::new(State::new(authority, access, cache, egress.as_ref().map(Egress::address)));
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

    /// Serves the kinds of cert-manager that these objects use and nothing defines. Returns the objects of those.
    pub async fn serve_kinds(&self, objects: &Objects) -> Result<Vec<ObjectId>, ClusterError> {
        cert_manager::define(&self.state.api.as_manager(StandIn::CertManager.manager()), objects).await
    }

    /// Returns once all that was written before this call has been acted on.
    pub async fn settled(&self) -> Result<(), ClusterError> {
        Ok(self.state.converge().await.map(drop)?)
    }

    pub fn log(&self) -> StandInLog {
        self.state.log.lock().clone()
    }

    /// Stops playing, and lets go of the socket.
    pub async fn hand_over(&self) -> Handover {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        Handover { authority: self.state.authority.identity(), egress: self.state.egress.clone() }
    }
}
