//! Installs a chart with the real Helm.

use std::{collections::BTreeSet, path::PathBuf, process::Command};

use async_trait::async_trait;

use super::{
    Attempt, StageInstaller,
    definition::{Teardown, failure_of},
    manifests::Manifests,
    prerequisites,
};
use crate::{
    client::{WriteOptions, answer},
    host::{FileError, programs},
    install::{InstallError, Prepared, Target},
    manifest::Release,
    model::{ApplyMode, Object, ObjectId, Objects},
};

const HOOK: &str = "helm.sh/hook";

pub struct Helm<'t> {
    pub target: &'t Target<'t>,
    pub stack: &'t Objects,
    pub release: Release,
    /// Whether this is the second install.
    pub is_repeat: bool,
}

#[async_trait(?Send)]
impl StageInstaller for Helm<'_> {
    async fn install(&self, prepared: &mut Prepared, _: Option<&BTreeSet<ObjectId>>) -> Result<Attempt, InstallError> {
        let Self { target, stack, .. } = *self;
        prerequisites::place(target, prepared).await?;
        // Users pass `--create-namespace`, and Helm sends a chart's own namespaces first.
        let (own, objects) = (ObjectId::core("Namespace", "", &self.release.namespace), &prepared.stage.objects);
        if !objects.contains(&own) {
            prerequisites::create_namespace(target, &own, &Objects::default()).await?;
        }
        let interventions =
            prerequisites::create_namespaces(target, objects.of_kind("Namespace").chain(objects), stack).await?;
        if !self.is_repeat {
            Manifests { target, stack, mode: ApplyMode::ServerSide }
                .send(&self.skipped_hooks(prepared).into(), BTreeSet::new())
                .await?;
        }
        let mut command = self.release.command(&["upgrade", "--install"], &target.progress).await?;
        if !prepared.swaps.is_empty() {
            command.arg("--post-renderer=sh").arg("--post-renderer-args").arg(self.swap_script(&prepared.swaps)?);
        }
        let failure = self.run(command, prepared).await?;
        target.inventory.refresh().await?;
        Ok(Attempt { failure, interventions, ..Attempt::default() })
    }

    async fn uninstall(&self, prepared: &Prepared) -> Result<Teardown, InstallError> {
        let failure = self.run(self.on_release(&["uninstall", "--ignore-not-found"]).await?, prepared).await?;
        Ok(Teardown { failure, objects: self.skipped_hooks(prepared) })
    }

    async fn foresee(&self, prepared: &mut Prepared) -> Result<Option<String>, InstallError> {
        // Helm deletes what has a hook's name, and refuses by itself to take over anything else.
        for hook in prepared.stage.objects.iter().filter(|object| object.annotation(HOOK).exists()) {
            _ = answer(self.target.api.delete(hook, WriteOptions::default()).await)?;
        }
        let history = self.target.run(self.on_release(&["history", "--max=1"]).await?, prepared.timeout()).await?;
        // A release that cannot be told from none counts as there.
        prepared.is_users_release = failure_of(&history).is_none_or(|words| !words.contains("release: not found"));
        let Release { namespace, name, .. } = &self.release;
        Ok(prepared.is_users_release.then(|| format!("the Helm release {namespace}/{name} would be upgraded")))
    }
}

impl Helm<'_> {
    /// With no pods, Helm would wait for a hook's Job for ever.
    fn skips_hooks(&self, prepared: &Prepared) -> bool {
        let mut workloads = prepared.stage.objects.workloads();
        !self.target.cluster.runs_pods() && workloads.any(|workload| workload.object.annotation(HOOK).exists())
    }

    /// The harness applies these in Helm's place: without the hooks' accounts the checks would miss what they may do.
    fn skipped_hooks(&self, prepared: &Prepared) -> Vec<Object> {
        let hooks = prepared.stage.objects.iter().filter(|object| object.annotation(HOOK).text().contains("-install"));
        if self.skips_hooks(prepared) { hooks.cloned().collect() } else { Vec::new() }
    }

    async fn on_release(&self, args: &[&str]) -> Result<Command, InstallError> {
        let mut command = Command::new(programs::helm(&self.target.progress).await?);
        command.args(args).args([&self.release.name, "--namespace", &self.release.namespace]);
        Ok(command)
    }

    async fn run(&self, mut command: Command, prepared: &Prepared) -> Result<Option<String>, InstallError> {
        command.args(self.skips_hooks(prepared).then_some("--no-hooks"));
        command.arg(format!("--timeout={}s", prepared.timeout().as_secs().max(1)));
        Ok(failure_of(&self.target.run(command, prepared.timeout()).await?))
    }

    /// Helm renders again when it installs, so the images are swapped in its output.
    fn swap_script(&self, swaps: &[(String, String)]) -> Result<PathBuf, FileError> {
        let edge = "[^A-Za-z0-9./:@_-]";
        let swap = |(old, new): &(String, String)| {
            let context = if old.contains([':', '/', '@']) { edge } else { "image: *\"?" };
            format!("s#({context}){}({edge}|$)#\\1{new}\\2#g\n", old.replace('.', "\\."))
        };
        let program = swaps.iter().map(swap).collect::<String>() + "s#(imagePullPolicy: *\"?)Always#\\1IfNotPresent#\n";
        self.target.scratch.write("swap.sed", program)?;
        self.target.scratch.write("swap.sh", "exec sed -E -f \"$(dirname \"$0\")/swap.sed\"\n")
    }
}
