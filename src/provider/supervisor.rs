//! Watching over the daemons of a cluster that the harness runs itself.

use std::sync::Arc;

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::ClusterError;
use crate::{
    host::{Daemon, Exit},
    model::ProviderKind,
};

/// Daemons whose end, unless it was asked for, is the cluster's death.
#[derive(Default)]
pub struct Supervisor {
    daemons: Mutex<Vec<Daemon>>,
    death: watch::Sender<Option<Exit>>,
}

impl Supervisor {
    pub fn watch(&self, daemon: Daemon) {
        let (exited, death) = (daemon.exited(), self.death.clone());
        // It ends by itself with the daemon.
        tokio::spawn(async move {
            let exit = exited.await;
            if !exit.asked_for {
                death.send_modify(|first| *first = first.take().or(Some(exit)));
            }
        });
        self.daemons.lock().push(daemon);
    }

    /// Ends the daemons of this name.
    pub fn end(&self, name: &str) {
        self.daemons.lock().retain(|daemon| daemon.name() != name);
    }

    /// Kills the newest first, so that none sees what it depends on die. Only dropping waits until they are gone.
    pub fn kill_all(&self) {
        self.daemons.lock().iter().rev().for_each(Daemon::kill);
    }

    pub fn end_all(&self) {
        self.kill_all();
        self.daemons.lock().clear();
    }

    /// Resolves with the first death.
    pub async fn died(&self) -> Exit {
        let exit = self.death.subscribe().wait_for(Option::is_some).await.ok().and_then(|exit| exit.clone());
        exit.expect("the sender is ours, so the wait ends only with an exit")
    }

    /// Gives `work` up if a daemon dies.
    pub async fn unless_dead<T>(&self, work: impl Future<Output = Result<T, ClusterError>>) -> Result<T, ClusterError> {
        tokio::select! {
            biased;
            exit = self.died() => Err(exit.into()),
            result = work => result,
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.end_all();
    }
}

/// The rest of a cluster's start, which goes on in the background until this is dropped.
pub struct Starting {
    provider: ProviderKind,
    outcome: Shared<BoxFuture<'static, Result<(), Arc<ClusterError>>>>,
}

impl Starting {
    pub fn spawn(
        provider: ProviderKind,
        rest: impl Future<Output = Result<(), ClusterError>> + Send + 'static,
    ) -> Self {
        let outcome = AbortOnDropHandle::new(tokio::spawn(rest)).map(move |ended| {
            ended.unwrap_or_else(|panic| Err(ClusterError::provider(provider, panic))).map_err(Arc::new)
        });
        Self { provider, outcome: outcome.boxed().shared() }
    }

    pub async fn wait(&self) -> Result<(), ClusterError> {
        self.outcome.clone().await.map_err(|error| ClusterError::provider(self.provider, error))
    }
}
