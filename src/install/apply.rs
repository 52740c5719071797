//! One pass over the stages: install each, let it settle, and try again what failed.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    InstallError, Prepared, Settler, Target,
    installer::{self, Attempt, StageInstaller},
    readiness::Turn,
    retry::Retries,
    writes,
};
use crate::{
    evidence::install::{ApplyResult, Failure, Intervention, Refusal, Workaround},
    model::{ObjectId, Objects, Phase, Status},
};

/// Installs the stages in order. For the second install, `first` is the first: its failures are not waited out again.
pub async fn install(
    target: &Target<'_>,
    settler: &mut Settler,
    stages: &mut [Prepared],
    phase: Phase,
    first: Option<&ApplyResult>,
) -> Result<ApplyResult, InstallError> {
    let recording = (phase == Phase::Reinstall).then(|| target.cache.record());
    let stack = Prepared::objects_of(stages);
    // This release may mend a webhook that failed in another.
    if matches!(phase, Phase::Upgrade | Phase::Rollback) {
        settler.calls.clear();
    }
    let mut run =
        Run { target, settler, first, pass: ApplyResult::new(phase), earlier: Objects::default(), count: stages.len() };
    for (index, prepared) in stages.iter_mut().enumerate() {
        target.progress.stage(format!("{phase}: {}", prepared.stage.name));
        let played = target.cluster.serve_cert_manager(&prepared.stage.objects).await?;
        run.pass.interventions.extend(played.iter().map(|id| Intervention::new(id, Workaround::ServedKind)));
        if target.cluster.guard().is_some() {
            target.inventory.watchlist.follow(&prepared.stage.objects).await?;
        }
        run.stage(&*installer::of(target, prepared, &stack, phase), prepared, index).await?;
    }
    let Run { mut pass, earlier: stack, .. } = run;
    if let Some(recording) = recording {
        writes::keep(target, &recording, &stack, &mut pass).await?;
    }
    Ok(pass)
}

struct Run<'r> {
    target: &'r Target<'r>,
    settler: &'r mut Settler,
    first: Option<&'r ApplyResult>,
    pass: ApplyResult,
    /// The objects of the stages that are done.
    earlier: Objects,
    count: usize,
}

impl Run<'_> {
    async fn stage(
        &mut self,
        installer: &dyn StageInstaller,
        prepared: &mut Prepared,
        stage: usize,
    ) -> Result<(), InstallError> {
        let attempt = installer.install(prepared, None).await?;
        let Attempt { refusals, failure, .. } = self.take_remarks(attempt);
        let refusal = |(object, status)| Refusal { object, stage, status, healed: false };
        let mut refusals: Vec<_> = refusals.into_iter().map(refusal).collect();
        let mut failure = failure.map(|output| Failure { stage, output, healed: false });
        self.settle(prepared, stage).await?;

        let has_servers = self.target.cluster.runs_pods() && self.pass.unsettled.is_empty();
        let retries = Retries { declared: prepared.spec.retries, has_servers };
        let hopeless: BTreeSet<_> =
            self.first.iter().flat_map(|pass| &pass.refusals).filter(|r| !r.healed).map(|r| &r.object).collect();
        for round in 0.. {
            let is_due = |r: &&Refusal| !r.healed && !hopeless.contains(&r.object) && retries.is_due(&r.status, round);
            let due: BTreeSet<ObjectId> = refusals.iter().filter(is_due).map(|r| r.object.clone()).collect();
            // Helm 3 does not say for which object a webhook could not be called.
            let may_pass = |failure: &Failure| {
                let status = Status::of_words(&failure.output);
                prepared.release.is_some()
                    && refusals.is_empty()
                    && status.is_failed_webhook_call()
                    && retries.is_due(&status, round)
            };
            let is_failed = failure.as_ref().is_some_and(|f| !f.healed && (round < retries.declared || may_pass(f)));
            if due.is_empty() && !is_failed {
                break;
            }
            tokio::time::sleep(retries.pause(round)).await;
            let attempt = installer.install(prepared, Some(&due)).await?;
            let attempt = self.take_remarks(attempt);
            let mut has_written = failure.as_mut().map(|failure| failure.healed = attempt.failure.is_none()).is_some();
            let mut again: BTreeMap<_, _> = attempt.refusals.into_iter().collect();
            for refusal in &mut refusals {
                match again.remove(&refusal.object) {
                    Some(last) => (refusal.status, refusal.healed) = (last, false),
                    None if due.contains(&refusal.object) => (refusal.healed, has_written) = (true, true),
                    None => {}
                }
            }
            // Helm stops at its first error, and may now have got further.
            refusals.extend(again.into_iter().map(refusal));
            if has_written {
                self.settle(prepared, stage).await?;
            }
        }
        self.pass.refusals.extend(refusals);
        self.pass.failures.extend(failure);
        if stage + 1 < self.count {
            self.pass.passed_over.extend(self.pass.unsettled.iter().map(|unsettled| (stage, unsettled.clone())));
        }
        self.earlier.extend(prepared.stage.objects.iter().cloned());
        Ok(())
    }

    /// Keeps the warnings and interventions, and hands the rest back.
    fn take_remarks(&mut self, mut attempt: Attempt) -> Attempt {
        self.pass.warnings.append(&mut attempt.warnings);
        self.pass.interventions.append(&mut attempt.interventions);
        attempt
    }

    async fn settle(&mut self, prepared: &Prepared, stage: usize) -> Result<(), InstallError> {
        let so_far = Objects::joined([&self.earlier, &prepared.stage.objects]);
        let hopeless = self.first.map_or(&[][..], |pass| &pass.unsettled);
        let turn = Turn { known: &self.pass.unsettled, hopeless, has_next: stage + 1 < self.count };
        self.pass.unsettled = self.settler.settle(self.target, prepared, &so_far, turn).await?;
        Ok(())
    }
}
