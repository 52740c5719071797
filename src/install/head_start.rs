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
    model::{ApplyMode, Object, ObjectId, Objects, Profile, hook::Hook},
};

const OWN_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
const PATIENCE: Duration = Duration::from_secs(5);

impl Site<'_> {
    /// Returns what was accepted, for [`Site::install`] to go on from.
    pub async fn head_start(&self, first: &Prepared, profile: Profile) -> Result<Vec<Sent>, InstallError> {
        let Installer::Manifests(ApplyMode::ServerSide) = first.stage.installer else { return Ok(Vec::new()) };
        let stage = &first.stage.objects;
        let mut waves = order::waves(stage);
        let definitions = match waves.first() {
            Some(wave) if wave.rank == Rank::Definition => waves.remove(0),
            _ => Wave { rank: Rank::Definition, objects: Vec::new() },
        };
        // A profile holds only for the namespaces that are made after it is in force.
        waves.truncate(if profile == Profile::Default { foundations(&waves, &definitions) } else { 0 });
        self.ledger().early.extend(definitions.objects.iter().map(|crd| crd.id().clone()));
        let nothing = Objects::default();
        let (outlines, ()) = tokio::try_join!(self.send_outlines(&definitions.objects), self.follow(&nothing))?;
        let issues = waves.iter().any(|wave| wave.rank == Rank::Certificate);
        let (injected, others): (Vec<_>, Vec<_>) = (definitions.objects.into_iter())
            .partition(|crd| issues && outlines.contains(crd.id()) && !Hook::of(crd).is_empty());
        let with_foundations = async {
            let mut sent = self.lay(stage, waves).await?;
            if !injected.is_empty() {
                self.cluster.stand_ins_settled().await?;
                self.recorder.catch_up(|resource| resource.kind == "CustomResourceDefinition").await?;
                sent.extend(self.fill_in(&injected, &outlines).await?);
            }
            Ok(sent)
        };
        let (mut sent, more) = tokio::try_join!(self.fill_in(&others, &outlines), with_foundations)?;
        sent.extend(more);
        self.await_filled_in(&outlines).await?;
        Ok(sent)
    }

    /// Sends waves for as long as they are taken whole, and returns what was accepted.
    async fn lay(&self, stage: &Objects, waves: Vec<Wave>) -> Result<Vec<Sent>, InstallError> {
        let mut accepted = Vec::new();
        let exists = |name: &&str| self.recorder.get(&ObjectId::core("Namespace", "", name)).is_some();
        if waves.is_empty() || !self.recorder.until(PATIENCE, || OWN_NAMESPACES.iter().all(exists)).await {
            return Ok(accepted);
        }
        let kinds = async { Ok(self.cluster.serve_cert_manager(stage).await?) };
        tokio::try_join!(kinds, self.make_namespaces(stage, None))?;
        for Wave { mut objects, .. } in waves {
            let whole = accepted.len() + objects.len();
            objects.retain(|object| !must_wait(object));
            self.ledger().early.extend(objects.iter().map(|object| object.id().clone()));
            let sent = self.send(&objects, ApplyMode::ServerSide).await?;
            accepted.extend(sent.into_iter().filter(|sent| sent.refusal.is_none()));
            if accepted.len() < whole {
                break;
            }
        }
        Ok(accepted)
    }
}

/// How many of these waves need no controller of the cluster and none of the CRDs, and repeat no earlier one.
fn foundations(waves: &[Wave], definitions: &Wave) -> usize {
    let earlier = std::iter::once(definitions).chain(waves);
    let fits = |(wave, earlier): &(&Wave, &Wave)| {
        earlier.rank < wave.rank && wave.rank <= Rank::Certificate && wave.may_overtake(definitions)
    };
    waves.iter().zip(earlier).take_while(fits).count()
}

/// Whether a starting cluster may be about to make this very object, or must have its controllers to make sense of it.
fn must_wait(object: &Object) -> bool {
    const KINDS: [&str; 4] = ["FlowSchema", "Node", "PriorityLevelConfiguration", "ResourceQuota"];
    const NAMES: [&str; 6] = ["admin", "cluster-admin", "default", "edit", "kubernetes", "view"];
    const PREFIXES: [&str; 4] = ["extension-apiserver-", "kube-", "system-", "system:"];
    KINDS.iter().any(|kind| object.is(kind))
        || NAMES.contains(&object.name())
        || PREFIXES.iter().any(|prefix| object.name().starts_with(prefix))
        // The token controller would delete it if it started before the account was there.
        || (object.is("Secret") && object.at("/type").text() == "kubernetes.io/service-account-token")
}
