//! Sends the beginning of the first stage while a new server is still starting.
//!
//! The server takes objects more than a second before it has made its own roles and its controllers are at work. CRDs
//! and the injection of their CAs are most of an install, and need neither. Whatever is refused here is sent again in
//! its turn, so a server that was not ready costs only time.

use std::time::Duration;

use super::{
    InstallError, Prepared, Site,
    order::{self, Rank, Wave},
    send::Sent,
};
use crate::{
    evidence::Installer,
    model::{ApplyMode, Object, ObjectId, Objects, Profile},
};

const OWN_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
const PATIENCE: Duration = Duration::from_secs(5);

impl Site<'_> {
    /// Returns what was accepted, for [`Site::install`] to go on from.
    pub async fn head_start(&self, first: &Prepared, profile: Profile) -> Result<Vec<Sent>, InstallError> {
        let Installer::Manifests(ApplyMode::ServerSide) = first.stage.installer else { return Ok(Vec::new()) };
        let stage = &first.stage.objects;
        let mut waves = order::waves(stage).into_iter().peekable();
        let definitions = waves.next_if(|wave| wave.rank == Rank::Definition).map_or(Vec::new(), |wave| wave.objects);
        self.ledger().early.extend(definitions.iter().map(|crd| crd.id().clone()));
        // A profile holds only for the namespaces that are made after it is in force.
        if profile != Profile::Default {
            return self.send_outlined(&definitions).await;
        }
        let foundations = async {
            let (mut sent, mut rank) = (Vec::new(), Rank::Definition);
            let mut goes_on = self.lay_ground(stage).await?;
            while goes_on && let Some(wave) = waves.next_if(|wave| rank < wave.rank && wave.rank <= Rank::Plain) {
                rank = wave.rank;
                goes_on = self.send_early(wave, &mut sent).await?;
            }
            Ok((sent, goes_on))
        };
        let (mut sent, (others, goes_on)) = tokio::try_join!(self.send_outlined(&definitions), foundations)?;
        let has_definitions = sent.len() == definitions.len();
        sent.extend(others);
        if let Some(wave) = waves.next_if(|wave| wave.rank == Rank::Certificate && goes_on && has_definitions) {
            self.await_kinds(&wave.objects).await?;
            self.send_early(wave, &mut sent).await?;
        }
        Ok(sent)
    }

    /// Does what precedes any stage. Tells whether the server was far enough for it.
    async fn lay_ground(&self, stage: &Objects) -> Result<bool, InstallError> {
        self.follow(&Objects::default()).await?;
        let exists = |name: &&str| self.recorder.get(&ObjectId::core("Namespace", "", name)).is_some();
        if !self.recorder.until(PATIENCE, || OWN_NAMESPACES.iter().all(exists)).await {
            return Ok(false);
        }
        self.cluster.serve_cert_manager(stage).await?;
        self.make_namespaces(stage, None).await?;
        Ok(true)
    }

    /// Adds what was accepted to `sent`, and tells whether that was the whole wave.
    async fn send_early(&self, wave: Wave, sent: &mut Vec<Sent>) -> Result<bool, InstallError> {
        let whole = sent.len() + wave.objects.len();
        let objects: Vec<_> = wave.objects.into_iter().filter(|object| !must_wait(object)).collect();
        self.ledger().early.extend(objects.iter().map(|object| object.id().clone()));
        sent.extend(self.send(&objects, ApplyMode::ServerSide).await?.into_iter().filter(|one| one.refusal.is_none()));
        Ok(sent.len() == whole)
    }
}

/// Whether a starting cluster may be about to make this very object, or must have its controllers to make sense of it.
fn must_wait(object: &Object) -> bool {
    const KINDS: [&str; 4] = ["FlowSchema", "Node", "PriorityLevelConfiguration", "ResourceQuota"];
    const NAMES: [&str; 6] = ["admin", "cluster-admin", "default", "edit", "kubernetes", "view"];
    const PREFIXES: [&str; 4] = ["extension-apiserver-", "kube-", "system-", "system:"];
    KINDS.iter().any(|kind| object.is(kind))
        || NAMES.contains(&object.name())
        || PREFIXES.iter().any(|prefix| object.name().starts_with(prefix))
        || object.owners().next().is_some()
}
