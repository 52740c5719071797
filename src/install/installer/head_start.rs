//! Sends the CRDs and namespaces with which a stack begins while a new API server is still making its own roles.
//!
//! That takes it over a second, mostly asleep, and these objects need none of it. Their order stays that of the files.

use std::collections::BTreeSet;

use futures::FutureExt;
use serde_json::json;

use super::{Attempt, api};
use crate::{
    client::{WriteOptions, answer, own},
    evidence::Installer,
    install::{InstallError, Prepared, Target},
    model::{ApplyMode, Object},
};

/// For the first stage to reach a cluster that has no profile. Whatever the server remarks on is sent again in its turn.
pub async fn head_start(target: &Target<'_>, first: &mut Prepared) -> Result<(), InstallError> {
    let is_starting = target.cluster.ready().now_or_never().is_none();
    match first.stage.installer {
        Installer::Manifests(ApplyMode::ServerSide) if is_starting => of_manifests(target, first).await,
        Installer::Helm if is_starting && first.stage.applies_server_side() => of_chart(target, first).await,
        _ => Ok(()),
    }
}

/// Only a chart of CRDs alone, with no arguments that could make a second try differ from a first.
async fn of_chart(target: &Target<'_>, first: &mut Prepared) -> Result<(), InstallError> {
    let is_plain = |object: &Object| {
        object.is("CustomResourceDefinition") && !object.is_helm_hook() && !object.is_in_crds_folder()
    };
    let has_values_only = first.spec.args.iter().all(|arg| arg.starts_with("--set="));
    let Some(release) = first.release.as_ref().filter(|_| has_values_only && first.stage.objects.iter().all(is_plain))
    else {
        return Ok(());
    };
    if release.source.actions().contains("Capabilities") || release.namespace.starts_with("kube-") {
        return Ok(());
    }
    let mut early = BTreeSet::from_iter(first.stage.objects.iter().map(|object| object.id().clone()));
    let namespace = own::object("v1", "Namespace", "", &release.namespace, json!({}));
    if release.namespace != "default" && answer(target.api.create(&namespace, WriteOptions::default()).await)?.is_ok() {
        early.insert(namespace.id().clone());
    }
    if target.run(release.with_chart(&["upgrade", "--install"], &[]), first.timeout()).await?.success() {
        first.sent_ahead.clone_from(&early);
    }
    target.inventory.known.lock().made_early = early;
    Ok(())
}

async fn of_manifests(target: &Target<'_>, first: &mut Prepared) -> Result<(), InstallError> {
    let is_new_namespace = |o: &Object| o.is("Namespace") && o.name() != "default" && !o.name().starts_with("kube-");
    let early = first.stage.objects.iter().take_while(|o| o.is("CustomResourceDefinition") || is_new_namespace(o));
    let (early, mut attempt) = (Vec::from_iter(early.cloned()), Attempt::default());
    api::send(target, &early, ApplyMode::ServerSide, &mut attempt).await?;
    target.inventory.known.lock().made_early = early.iter().map(|object| object.id().clone()).collect();
    first.sent_ahead.clone_from(&target.inventory.known.lock().made_early);
    for id in attempt.refusals.iter().map(|(id, _)| id).chain(attempt.warnings.iter().map(|remark| &remark.object)) {
        first.sent_ahead.remove(id);
    }
    Ok(())
}
