//! The runs of Helm on one release, with what failed told object by object.

use std::{collections::BTreeSet, process::Command};

use async_trait::async_trait;

use super::{hooks::Hooks, output, post_renderer};
use crate::{
    client::{WriteOptions, answer},
    evidence::install::{Intervention, Remark, Workaround},
    host::Finished,
    install::{
        InstallError, Prepared, Target,
        installer::{
            Attempt, StageInstaller,
            definition::{Teardown, failure_of},
            prerequisites,
        },
    },
    manifest::Release,
    model::{Object, ObjectId, Objects, Phase},
};

/// With these Helm waits for pods.
const WAITING: [&str; 4] = ["--wait", "--wait-for-jobs", "--atomic", "--rollback-on-failure"];

pub struct Helm<'t> {
    pub target: &'t Target<'t>,
    pub stack: &'t Objects,
    pub release: Release,
    pub phase: Phase,
}

#[async_trait(?Send)]
impl StageInstaller for Helm<'_> {
    async fn install(&self, prepared: &mut Prepared, _: Option<&BTreeSet<ObjectId>>) -> Result<Attempt, InstallError> {
        let Self { target, stack, phase, .. } = *self;
        prerequisites::place(target, prepared).await?;
        // Users pass `--create-namespace`, and Helm sends a chart's own namespaces first.
        let (own, objects) = (ObjectId::core("Namespace", "", &self.release.namespace), &prepared.stage.objects);
        if !objects.contains(&own) {
            prerequisites::create_namespace(target, &own, &Objects::default()).await?;
        }
        let interventions =
            prerequisites::create_namespaces(target, objects.of_kind("Namespace").chain(objects), stack).await?;
        let mut attempt = Attempt { interventions, ..Attempt::default() };
        let event = match phase {
            Phase::Reinstall | Phase::Rollback => "",
            _ if self.revision().is_some() => "upgrade",
            _ => "install",
        };
        if let Some(chart) = prepared.stage.chart.as_ref().filter(|_| !event.is_empty()) {
            target.inventory.watchlist.follow(&chart.as_upgrade).await?;
        }
        let hooks = Hooks { target, objects };
        hooks.stand_in_for(&format!("pre-{event}"), &mut attempt).await?;
        if std::mem::take(&mut prepared.sent_ahead).is_empty() {
            self.send(prepared, &mut attempt).await?;
        }
        if attempt.failure.is_none() {
            hooks.stand_in_for(&format!("post-{event}"), &mut attempt).await?;
        }
        target.inventory.refresh().await?;
        if phase < Phase::Reinstall {
            prepared.revision = self.revision();
            self.take_installed(prepared).await?;
        }
        Ok(attempt)
    }

    async fn uninstall(&self, prepared: &Prepared) -> Result<Teardown, InstallError> {
        let mut command = self.release.on_release(&["uninstall", "--ignore-not-found"]);
        // Helm 3 tells only in its log why it could not delete something.
        command.args(self.release.helm.is_v3().then_some("--debug"));
        let finished = self.run(command, prepared).await?;
        let failure = failure_of(&finished).map(|words| output::without_log(&finished.stderr.text()).unwrap_or(words));
        let hooks = Hooks { target: self.target, objects: &prepared.stage.objects };
        Ok(Teardown { failure, objects: hooks.passing() })
    }

    async fn foresee(&self, prepared: &mut Prepared) -> Result<Option<String>, InstallError> {
        // Helm deletes what has a hook's name, and refuses by itself to take over anything else.
        for hook in prepared.stage.objects.iter().filter(|object| object.is_helm_hook()) {
            _ = answer(self.target.api.delete(hook, WriteOptions::default()).await)?;
        }
        let history = self.target.run(self.release.on_release(&["history", "--max=1"]), prepared.timeout()).await?;
        // A release that cannot be told from none counts as there.
        prepared.is_users_release = failure_of(&history).is_none_or(|words| !words.contains("release: not found"));
        let Release { namespace, name, .. } = &self.release;
        Ok(prepared.is_users_release.then(|| format!("the Helm release {namespace}/{name} would be upgraded")))
    }
}

impl Helm<'_> {
    /// The newest that Helm has a record of.
    fn revision(&self) -> Option<u32> {
        let records = self.target.cache.objects_of(|resource| resource.kind == "Secret");
        let prefix = format!("sh.helm.release.v1.{}.v", self.release.name);
        let own = records.iter().filter(|record| record.namespace() == self.release.namespace);
        own.filter_map(|record| record.name().strip_prefix(&prefix)?.parse().ok()).max()
    }

    /// Helm 4 stops at a conflict, as kubectl does. It is then recorded, and forced.
    async fn send(&self, prepared: &Prepared, attempt: &mut Attempt) -> Result<(), InstallError> {
        let objects = &prepared.stage.objects;
        let mut finished = self.run(self.command(prepared)?, prepared).await?;
        let mut refusals = output::refusals(&finished.stderr.text(), objects);
        if refusals.iter().any(|(_, status)| status.is_field_conflict()) {
            let conflicts = refusals.into_iter().filter(|(_, status)| status.is_field_conflict());
            attempt.interventions.extend(conflicts.map(|(id, status)| Intervention {
                status: Some(status),
                ..Intervention::new(&id, Workaround::ForcedConflict)
            }));
            let mut forced = self.command(prepared)?;
            forced.arg("--force-conflicts");
            finished = self.run(forced, prepared).await?;
            refusals = output::refusals(&finished.stderr.text(), objects);
        }
        attempt.failure = failure_of(&finished);
        // Helm 3 names no object in its warnings, nor in some errors. The server is asked which it was.
        let words = finished.stderr.text();
        let (unknown, is_unexplained) =
            (output::unknown_fields(&words), attempt.failure.is_some() && refusals.is_empty());
        let has = |object: &Object, path: &str| object.at(&output::pointer(path)).exists();
        let options = WriteOptions { dry_run: true, force: true, metadata_only: true, grace_seconds: None };
        for object in objects.iter().filter(|o| is_unexplained || unknown.iter().any(|path| has(o, path))) {
            let Err(status) = answer(self.target.api.apply(object, options).await)? else { continue };
            if is_unexplained && output::tells_of(&words, object, &status) {
                refusals.push((object.id().clone(), status));
            } else if status.message.contains("not declared in schema") {
                let remark =
                    |path| Remark { object: object.id().clone(), message: format!("unknown field \"{path}\"") };
                attempt.warnings.extend(unknown.iter().filter(|path| has(object, path)).map(remark));
            }
        }
        attempt.refusals.extend(refusals.into_iter().filter(|_| !finished.success()));
        Ok(())
    }

    fn command(&self, prepared: &Prepared) -> Result<Command, InstallError> {
        if self.phase == Phase::Rollback {
            let mut command = self.release.on_release(&["rollback"]);
            command.args(prepared.revision.map(|revision| revision.to_string()));
            return Ok(command);
        }
        let less: &[_] = if self.target.cluster.runs_pods() { &[] } else { &WAITING };
        let mut command = self.release.with_chart(&["upgrade", "--install"], less);
        if let Some(chart) = prepared.stage.chart.as_ref().filter(|chart| !chart.swaps.is_empty()) {
            post_renderer::swap_images(&mut command, &self.release.helm, &chart.swaps, &self.target.scratch)?;
        }
        Ok(command)
    }

    async fn run(&self, mut command: Command, prepared: &Prepared) -> Result<Finished, InstallError> {
        let hooks = Hooks { target: self.target, objects: &prepared.stage.objects };
        command.args(hooks.are_skipped().then_some("--no-hooks"));
        command.arg(format!("--timeout={}s", prepared.timeout().as_secs().max(1)));
        let finished = self.target.run(command, prepared.timeout()).await?;
        self.target.cache.catch_up(|_| true).await?;
        Ok(finished)
    }

    /// With no cluster, Helm cannot be told all that one serves and lacks. So a chart that asks is judged as it was installed.
    async fn take_installed(&self, prepared: &mut Prepared) -> Result<(), InstallError> {
        let Some(revision) = prepared.revision.filter(|_| self.release.source.actions().contains("Capabilities"))
        else {
            return Ok(());
        };
        let command = self.release.on_release(&["get", "manifest", &format!("--revision={revision}")]);
        let manifest = self.target.run(command, prepared.timeout()).await?;
        if let Some(installed) = self.release.read_manifest(&manifest.stdout.text()).ok().filter(|_| manifest.success())
        {
            prepared.take_installed(&installed);
            prerequisites::place(self.target, prepared).await?;
        }
        Ok(())
    }
}
