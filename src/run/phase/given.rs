//! Makes the cluster what the suite takes for granted: images, `given`, and the profile.

use std::path::Path;

use async_trait::async_trait;

use super::RunPhase;
use crate::{
    evidence::Installer,
    install,
    model::{Phase, Profile},
    run::{Failure, Rendered, Session, guest},
    scenario::Scenarios,
    suite::StageList,
};

pub struct Given;

#[async_trait(?Send)]
impl RunPhase for Given {
    fn phase(&self) -> Phase {
        Phase::Given
    }

    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        adapt_to_version(session);
        let cluster = session.target.cluster;
        if let Some(guard) = cluster.guard() {
            guest::ask_leave(guard, session, scenarios).await?;
        }
        let Rendered { given, previous, stages, .. } = &mut session.rendered;
        if given.is_empty() && previous.is_empty() && session.evidence.setting.profile == Profile::Default {
            install::head_start(&session.target, &mut stages[0]).await?;
        }
        session.target.inventory.take_baseline().await?;
        if cluster.runs_pods() {
            load_images(session).await?;
        }
        if !session.rendered.given.is_empty() {
            let mut pass = session.install(StageList::Given, Phase::Given).await?;
            // Where no pods run, the trouble of a workload that is only given stops nothing.
            pass.unsettled.retain(|_| cluster.runs_pods());
            if let Some(fault) = pass.first_fault() {
                return Err(Failure::Machine(format!("the prerequisites (`given`) failed to install: {fault}")));
            }
            session.target.inventory.take_baseline().await?;
        }
        if let Some(reason) = cluster.enforce_profile().await? {
            session.clock.progress.note(&reason);
            session.evidence.setting.profile_unenforced = Some(reason);
        }
        Ok(())
    }
}

/// A provider may have chosen the version, and with it the default way to apply.
fn adapt_to_version(session: &mut Session<'_>) {
    let Session { plan, target, rendered, evidence, record, .. } = session;
    let version = target.cluster.access().version;
    (evidence.setting.kubernetes, evidence.setting.depth) = (version, plan.suite.provider().depth());
    let mode = plan.suite.spec.apply.unwrap_or(version.default_apply());
    let applies = rendered.stages.iter().any(|prepared| prepared.stage.installer != Installer::Helm);
    (record.server_version, record.apply) = (Some(version.to_string()), applies.then_some(mode));
    for stage in rendered.all_mut().map(|prepared| &mut prepared.stage) {
        if stage.applies_by_default && matches!(stage.installer, Installer::Manifests(_)) {
            stage.installer = Installer::Manifests(mode);
        }
    }
}

async fn load_images(session: &mut Session<'_>) -> Result<(), Failure> {
    for image in &session.plan.suite.spec.images {
        session.clock.progress.stage(format!("loading {}", image.archive));
        let loaded = session.target.cluster.load_image(Path::new(&image.archive)).await?;
        if let Some(new) = loaded.first() {
            session.rendered.swap_image(image, &new.reference);
        }
        session.record.images.extend(loaded);
    }
    Ok(())
}
