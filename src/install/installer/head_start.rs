//! Sends the CRDs and namespaces with which a stack begins while a new API server is still making its own roles.
//!
//! That takes it over a second, mostly asleep, and these objects need none of it. Their order stays that of the files.

use futures::FutureExt;

use super::{Attempt, api};
use crate::{
    evidence::Installer,
    install::{InstallError, Prepared, Target},
    model::{ApplyMode, Object},
};

/// For the first stage to reach a cluster that has no profile. Whatever the server remarks on is sent again in its turn.
pub async fn head_start(target: &Target<'_>, first: &mut Prepared) -> Result<(), InstallError> {
    let is_starting = target.cluster.ready().now_or_never().is_none();
    if !is_starting || first.stage.installer != Installer::Manifests(ApplyMode::ServerSide) {
        return Ok(());
    }
    let is_new_namespace = |o: &Object| o.is("Namespace") && o.name() != "default" && !o.name().starts_with("kube-");
    let early = first.stage.objects.iter().take_while(|o| o.is("CustomResourceDefinition") || is_new_namespace(o));
    let (early, mut attempt) = (Vec::from_iter(early.cloned()), Attempt::default());
    api::send(target, &early, ApplyMode::ServerSide, &mut attempt).await?;
    target.inventory.known().made_early = early.iter().map(|object| object.id().clone()).collect();
    first.sent_ahead.clone_from(&target.inventory.known().made_early);
    for id in attempt.refusals.iter().map(|(id, _)| id).chain(attempt.warnings.iter().map(|remark| &remark.object)) {
        first.sent_ahead.remove(id);
    }
    Ok(())
}
