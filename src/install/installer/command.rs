//! Installs a stage with a line of the user's shell, and learns from the cluster what that wrote.

use std::{collections::BTreeSet, process};

use async_trait::async_trait;

use super::{
    Attempt, StageInstaller,
    definition::{Teardown, failure_of},
};
use crate::{
    client::Recording,
    host::programs,
    install::{InstallError, Prepared, Target, writes},
    model::ObjectId,
};

pub struct Command<'t> {
    pub target: &'t Target<'t>,
    /// The changes since just before the command first ran. A later install finds its objects known.
    pub first_run: Option<Recording>,
}

#[async_trait(?Send)]
impl StageInstaller for Command<'_> {
    async fn install(&self, prepared: &mut Prepared, _: Option<&BTreeSet<ObjectId>>) -> Result<Attempt, InstallError> {
        let target = self.target;
        let failure = shell(target, prepared.spec.command.as_deref().unwrap_or_default(), prepared).await?;
        target.inventory.refresh().await?;
        if let Some(recording) = &self.first_run {
            let mut transitions = recording.transitions();
            if let Some(guard) = target.cluster.guard() {
                transitions.retain(|change| change.after.iter().chain(&change.before).any(|o| guard.has_written(o)));
            }
            prepared.stage.objects = writes::by_command(&transitions, &target.inventory.read_writers().await?);
            target.cluster.serve_cert_manager(&prepared.stage.objects).await?;
        }
        Ok(Attempt { failure, ..Attempt::default() })
    }

    async fn uninstall(&self, prepared: &Prepared) -> Result<Teardown, InstallError> {
        uninstall(self.target, prepared).await
    }
}

/// Runs the stage's `uninstall` command. Without one, its objects are the harness's to delete.
pub async fn uninstall(target: &Target<'_>, prepared: &Prepared) -> Result<Teardown, InstallError> {
    Ok(match &prepared.spec.uninstall {
        Some(line) => Teardown { failure: shell(target, line, prepared).await?, objects: Vec::new() },
        None => Teardown { failure: None, objects: prepared.stage.objects.clone().into() },
    })
}

/// The kubectl of the server's version is first on its PATH, and there is a Helm.
async fn shell(target: &Target<'_>, line: &str, prepared: &Prepared) -> Result<Option<String>, InstallError> {
    let kubectl = programs::kubectl(target.cluster.access().version, &target.progress).await?;
    let path = programs::Helm::path_with(Some(kubectl), prepared.helm_version, &target.progress).await;
    let mut command = process::Command::new("sh");
    command.args(["-c", line]).current_dir(&prepared.spec.dir).env("PATH", path).envs(&prepared.spec.env);
    Ok(failure_of(&target.run(command, prepared.timeout()).await?))
}
