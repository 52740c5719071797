//! One pass over the stages: install each, let it settle, and try again what failed.

use std::{collections::BTreeSet, time::Duration};

use super::{
    InstallError, Prepared, Site,
    order::{self, Rank, Wave},
    patience::Turn,
    recorder::Transition,
    send::Sent,
    writes,
};
use crate::{
    evidence::{
        Installer,
        install::{Failure, Pass, Refusal, Remark, Write},
    },
    model::{ApplyMode, Lineage, Object, ObjectId, Objects, Phase},
};

/// The pauses before the harness's own further tries. The API server learns of a new CA or endpoint
/// a moment after everyone else, and tells nobody when.
const PAUSES_MS: [u64; 3] = [0, 150, 600];
const PAUSES_WITH_PODS_MS: [u64; 5] = [0, 500, 1000, 2000, 4000];
/// How long a controller gets to notice that a field of its own was overwritten.
const PUT_BACK: Duration = Duration::from_secs(5);

impl Site<'_> {
    /// Installs the stages in order. A command's stage learns its objects here, in its first pass.
    /// `early` is what [`Site::head_start`] sent.
    pub async fn install(
        &self,
        stages: &mut [Prepared],
        phase: Phase,
        mut early: Vec<Sent>,
    ) -> Result<Pass, InstallError> {
        let mut pass = Pass::new(phase);
        let mut so_far = Objects::default();
        if phase == Phase::Reinstall {
            self.recorder.mark();
        }
        let count = stages.len();
        for (index, prepared) in stages.iter_mut().enumerate() {
            let has_next = index + 1 < count;
            self.progress.stage(format!("{phase}: {}", prepared.stage.name));
            self.cluster.serve_cert_manager(&prepared.stage.objects).await?;
            if self.cluster.guard().is_some() {
                self.follow(&prepared.stage.objects).await?;
            }
            let mut refused = Vec::new();
            match prepared.stage.installer {
                Installer::Manifests(mode) => {
                    self.make_namespaces(&prepared.stage.objects, None).await?;
                    refused =
                        pass.take_in(self.apply(&prepared.stage.objects, mode, std::mem::take(&mut early)).await?);
                }
                _ => self.run_installer(prepared, index, &mut pass).await?,
            }
            so_far.extend(prepared.stage.objects.iter().cloned());
            pass.unsettled = self
                .settle(&prepared.stage.objects, &so_far, Turn { known: &pass.unsettled, has_next }, prepared.timeout())
                .await?;
            if self.retry(prepared, index, refused, &mut pass).await? {
                pass.unsettled = self
                    .settle(
                        &prepared.stage.objects,
                        &so_far,
                        Turn { known: &pass.unsettled, has_next },
                        prepared.timeout(),
                    )
                    .await?;
            }
        }
        if phase == Phase::Reinstall && self.has_pods() {
            self.await_put_back(&so_far, &pass).await;
        }
        let log = self.recorder.take_log();
        if phase == Phase::Reinstall {
            (pass.writes, pass.gap) = (self.writes_in(&log.transitions, &so_far), log.gap);
        }
        Ok(pass)
    }

    /// Other tenants' writes are not the stack's.
    fn writes_in(&self, transitions: &[Transition], stack: &Objects) -> Vec<Write> {
        let mut writes = writes::of(transitions, stack);
        if self.cluster.guard().is_some() {
            let mut known = self.recorder.objects();
            known.extend(transitions.iter().filter_map(|change| change.after.clone().or(change.before.clone())));
            let (foreign, lineage) = (self.foreign(&known), Lineage::new(stack, &known));
            let is_of_stack =
                |id: &ObjectId| known.get(id).and_then(|object| lineage.shipped_ancestor(object)).is_some();
            writes.retain(|write| !foreign.contains(&write.object) || is_of_stack(&write.object));
        }
        writes
    }

    /// Gives the stack's controllers time to put back what the second install has overwritten.
    async fn await_put_back(&self, stack: &Objects, pass: &Pass) {
        let is_over = || {
            let writes = writes::of(&self.recorder.since(0), stack);
            writes.iter().enumerate().all(|(index, write)| {
                let later: Vec<_> = writes[index + 1..].iter().filter(|other| other.object == write.object).collect();
                write.manager.as_deref().is_some_and(|manager| !pass.is_installer(manager))
                    || !stack.contains(&write.object)
                    || write.is_undone_by(&later)
            })
        };
        self.recorder.until(PUT_BACK, is_over).await;
    }

    async fn apply(&self, objects: &Objects, mode: ApplyMode, mut sent: Vec<Sent>) -> Result<Vec<Sent>, InstallError> {
        let mut early: BTreeSet<_> = sent.iter().map(|sent| sent.object.id().clone()).collect();
        let mut waves = order::waves(objects);
        waves.iter_mut().for_each(|wave| wave.objects.retain(|object| !early.remove(object.id())));
        waves.retain(|wave| !wave.objects.is_empty());
        let mut done = 0;
        // The largest CRD takes long, and only one processor. Where no pod can look for it, others need not wait.
        if let Some((definitions, others)) = waves.split_first().filter(|(first, _)| first.rank == Rank::Definition) {
            done = 1 + others.iter().take_while(|wave| !self.has_pods() && wave.may_overtake(definitions)).count();
            let beside = async {
                let _turn = self.turns.acquire().await;
                self.send_waves(&waves[..done], 1, mode).await
            };
            let (first, beside) = tokio::try_join!(biased; self.send(&definitions.objects, mode), beside)?;
            sent.extend(first.into_iter().chain(beside));
        }
        sent.extend(self.send_waves(&waves, done, mode).await?);
        Ok(sent)
    }

    /// Sends the waves one by one, but for those that are `done`.
    async fn send_waves(&self, waves: &[Wave], done: usize, mode: ApplyMode) -> Result<Vec<Sent>, InstallError> {
        let mut sent = Vec::new();
        for (index, wave) in waves.iter().enumerate().skip(done) {
            if waves[..index].last().is_some_and(|previous| previous.rank == Rank::Interceptor) {
                self.cluster.stand_ins_settled().await?;
            }
            match wave.rank {
                Rank::Certificate | Rank::Custom => self.await_kinds(&wave.objects).await?,
                Rank::Workload => {
                    // A pod whose image is there already may start before its kinds are served, or may not.
                    let definitions = waves.iter().flat_map(|wave| &wave.objects).filter(|_| self.has_pods());
                    self.await_kinds(&definitions.flat_map(served_kinds).collect::<Vec<_>>()).await?;
                    self.await_default_accounts(&wave.objects).await?;
                }
                _ => {}
            }
            sent.extend(self.send(&wave.objects, mode).await?);
        }
        Ok(sent)
    }

    /// Sends refused objects again, and records each with its first refusal. Tells whether any got through.
    async fn retry(
        &self,
        prepared: &Prepared,
        stage: usize,
        refused: Vec<(Object, String)>,
        pass: &mut Pass,
    ) -> Result<bool, InstallError> {
        let Installer::Manifests(mode) = prepared.stage.installer else { return Ok(false) };
        let is_hopeful =
            |message: &str| may_pass_later(message) && (self.has_pods() || !message.starts_with("no matches"));
        let pauses: &[u64] =
            if self.has_pods() && pass.unsettled.is_empty() { &PAUSES_WITH_PODS_MS } else { &PAUSES_MS };
        let mut open = refused.clone();
        for round in 0..pauses.len().max(prepared.spec.retries as usize) {
            let is_due =
                |(_, message): &(Object, String)| round < prepared.spec.retries as usize || is_hopeful(message);
            let (due, rest): (Vec<_>, _) = open.into_iter().partition(is_due);
            open = rest;
            if due.is_empty() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(pauses[round.min(pauses.len() - 1)])).await;
            let due = due.into_iter().map(|(object, _)| object).collect();
            open.extend(pass.take_in(self.apply(&due, mode, Vec::new()).await?));
        }
        let got_through = open.len() < refused.len();
        for (object, first) in refused {
            let last = open.iter().find(|(still, _)| still.id() == object.id()).map(|(_, last)| last.clone());
            // With no pods, only a stand-in can have been late, and that is not the stack's doing.
            if last.is_some() || self.has_pods() {
                pass.refusals.push(Refusal {
                    object: object.id().clone(),
                    stage,
                    healed: last.is_none(),
                    message: last.unwrap_or(first),
                });
            }
        }
        Ok(got_through)
    }

    /// Runs Helm or a command, as often as the stage allows.
    async fn run_installer(&self, prepared: &mut Prepared, stage: usize, pass: &mut Pass) -> Result<(), InstallError> {
        let mark = self.recorder.mark();
        if let Some(release) = &prepared.release {
            self.make_namespaces(&prepared.stage.objects, Some(&release.namespace)).await?;
            if pass.phase != Phase::Reinstall {
                self.apply(&prepared.hooks_to_stand_in_for(self.has_pods()).into(), ApplyMode::ServerSide, Vec::new())
                    .await?;
            }
        }
        let mut failure: Option<Failure> = None;
        for _ in 0..=prepared.spec.retries {
            if failure.is_some() {
                self.learn(prepared, mark, pass).await?;
                self.settle(&prepared.stage.objects, &prepared.stage.objects, Turn::default(), prepared.timeout())
                    .await?;
            }
            let complaint = match (&prepared.release, &prepared.spec.command) {
                (Some(release), _) => self.helm_install(prepared, release).await?,
                (None, line) => self.shell(line.as_deref().unwrap_or_default(), prepared).await?,
            };
            match complaint {
                Some(output) => _ = failure.get_or_insert(Failure { stage, output, healed: false }),
                None => {
                    failure.iter_mut().for_each(|failure| failure.healed = true);
                    break;
                }
            }
        }
        self.learn(prepared, mark, pass).await?;
        pass.failures.extend(failure);
        Ok(())
    }

    /// Learns under which names a command writes, and in its first pass what it wrote.
    async fn learn(&self, prepared: &mut Prepared, mark: usize, pass: &mut Pass) -> Result<(), InstallError> {
        if prepared.stage.installer != Installer::Command {
            return Ok(());
        }
        self.live().await?;
        pass.installers = self.cluster.audit_log().await?.map(|log| log.managers_of_users);
        if pass.phase < Phase::Reinstall {
            let mut transitions = self.recorder.since(mark);
            if let Some(guard) = self.cluster.guard() {
                transitions.retain(|change| change.after.iter().chain(&change.before).any(|o| guard.has_written(o)));
            }
            prepared.stage.objects = writes::written_by_command(&transitions, pass);
            self.cluster.serve_cert_manager(&prepared.stage.objects).await?;
        }
        Ok(())
    }
}

/// For a CRD, an empty object of each version that it serves.
fn served_kinds(object: &Object) -> impl Iterator<Item = Object> {
    let versions = object.at("/spec/versions").items().filter(|_| object.is("CustomResourceDefinition"));
    versions.filter(|version| version.get("served").bool() == Some(true)).map(|version| {
        let api_version = format!("{}/{}", object.at("/spec/group").text(), version.get("name").text());
        Object::new(serde_json::json!({"apiVersion": api_version, "kind": object.at("/spec/names/kind").value}))
    })
}

/// Whether a refusal speaks of something that was not up yet, and not of the object itself.
fn may_pass_later(message: &str) -> bool {
    const SIGNS: [&str; 7] = [
        "failed calling webhook",
        "conversion webhook for",
        "no matches for kind",
        "the server could not find the requested resource",
        "the server is currently unable",
        "the object has been modified",
        "error looking up service account",
    ];
    SIGNS.iter().any(|sign| message.contains(sign))
}

impl Pass {
    /// Keeps the warnings and conflicts, and hands back what was refused.
    fn take_in(&mut self, all: Vec<Sent>) -> Vec<(Object, String)> {
        let mut refused = Vec::new();
        for Sent { object, refusal, conflict, warnings } in all {
            let remark = |message| Remark { object: object.id().clone(), message };
            self.conflicts.extend(conflict.map(remark));
            self.warnings.extend(warnings.into_iter().map(remark));
            refused.extend(refusal.map(|message| (object, message)));
        }
        refused
    }
}
