//! The phases of one run on one cluster.

use std::{cell::RefCell, path::Path, time::Instant};

use super::{ClusterOptions, Failure, Plan, Rendered, rendered::stages_of};
use crate::{
    check,
    cluster::{Cluster, Guard},
    evidence::{
        Evidence, Installer, Omission, Stage,
        install::{Pass, Upgrade},
        scenario::StepOutcome,
        snapshot::SnapshotEvidence,
    },
    host::Progress,
    install::{Prepared, Site},
    model::{ObjectId, Objects, Phase, ProviderKind},
    probe,
    report::{PhaseTime, Record},
    scenario::Scenarios,
    snapshot::{self, Store},
    verdict::{self, Policy, Verdict},
};

const LATE_PHASES: [Phase; 5] = [Phase::Scenarios, Phase::Probe, Phase::Reinstall, Phase::Snapshot, Phase::Uninstall];

/// Times the phases, and tells the user which one is on.
pub struct Clock {
    started: Instant,
    pub progress: Progress,
    phases: RefCell<Vec<PhaseTime>>,
}

impl Clock {
    pub fn new(progress: Progress) -> Self {
        Self { started: Instant::now(), progress, phases: RefCell::default() }
    }

    pub async fn time<T>(&self, phase: Phase, work: impl Future<Output = T>) -> T {
        let start = self.started.elapsed().as_secs_f64();
        if matches!(phase, Phase::Provision | Phase::Scenarios | Phase::Probe) {
            self.progress.stage(phase);
        }
        let result = work.await;
        self.phases.borrow_mut().push(PhaseTime {
            phase,
            start,
            seconds: self.started.elapsed().as_secs_f64() - start,
        });
        result
    }

    pub fn phases(&self) -> Vec<PhaseTime> {
        self.phases.borrow().clone()
    }
}

pub struct Session<'a> {
    pub plan: &'a Plan,
    pub cluster: &'a Cluster,
    pub clock: &'a Clock,
    pub rendered: Rendered,
    pub evidence: Evidence,
    pub record: &'a mut Record,
    /// The last phase that came to its end.
    pub reached: Phase,
}

impl Session<'_> {
    pub async fn run(&mut self, site: &Site<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        self.start(site, scenarios).await?;
        Box::pin(self.exercise(site, scenarios)).await
    }

    /// The phases up to the end of the first install, or of the upgrade.
    pub async fn start(&mut self, site: &Site<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        self.adapt_to_cluster();
        if let Some(guard) = self.cluster.guard() {
            Box::pin(self.ask_leave(guard, site, scenarios)).await?;
        }
        Box::pin(self.install(site, scenarios)).await?;
        self.reached = Phase::Install;
        Ok(())
    }

    /// The phases after that.
    pub async fn exercise(&mut self, site: &Site<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let (plan, clock) = (self.plan, self.clock);
        let flags = plan.options.cluster.clone().unwrap_or_default();
        let stack = self.evidence.stack();
        if self.wants(Phase::Scenarios) {
            clock.time(Phase::Setup, scenarios.setup()).await?;
            clock.time(Phase::Scenarios, scenarios.run()).await?;
        }
        self.reached = Phase::Scenarios;
        clock.time(Phase::Probe, self.probe(site, &stack)).await?;
        self.reached = Phase::Probe;
        if self.wants(Phase::Reinstall) {
            let again = Box::pin(site.install(&mut self.rendered.stages, Phase::Reinstall, Vec::new()));
            self.evidence.reinstall =
                Some(clock.time(Phase::Reinstall, scenarios.during(Phase::Reinstall, again)).await??);
        }
        self.reached = Phase::Reinstall;
        self.evidence.scenarios = scenarios.evidence();
        // A folder that cannot be used says nothing of the cluster, so the run goes on.
        let stored = clock.time(Phase::Snapshot, async { self.snapshot(site, &stack, &flags) }).await;
        if stored.is_err() {
            self.evidence.omitted.insert(Phase::Snapshot, Omission::NotRun("the snapshots cannot be used".into()));
        }
        self.reached = Phase::Snapshot;
        if self.wants(Phase::Uninstall) {
            let uninstall = async { self.uninstall(site, scenarios.clean_up().await).await };
            clock.time(Phase::Uninstall, Box::pin(uninstall)).await?;
        } else if plan.suite.provider() == ProviderKind::Kubeconfig && !flags.keep {
            scenarios.clean_up().await;
        }
        self.reached = Phase::Uninstall;
        stored
    }

    /// All that was seen, however the run ended. What a phase saw before it broke off is not to be trusted.
    pub fn conclude(mut self, site: &Site<'_>, scenarios: &Scenarios<'_>) -> Evidence {
        let (live, sight) = site.seen(&self.evidence.stack());
        let read = self.cluster.guard().map(Guard::secrets).unwrap_or_default();
        self.plan.suite.redactor.learn_objects(live.iter().chain(&read));
        if self.reached < Phase::Install {
            return self.rendered.evidence(self.plan);
        }
        if self.reached < Phase::Probe {
            (self.evidence.live, self.evidence.sight) = (live, sight);
        }
        self.evidence.scenarios = scenarios.evidence();
        self.evidence.stand_ins = self.cluster.stand_in_log();
        self.evidence.unfinished = LATE_PHASES.into_iter().find(|phase| *phase > self.reached);
        self.evidence
    }

    fn wants(&self, phase: Phase) -> bool {
        !self.evidence.omitted.contains_key(&phase)
    }

    /// A provider may have chosen the version, and with it the default way to apply.
    fn adapt_to_cluster(&mut self) {
        let version = self.cluster.access().version;
        (self.evidence.setting.kubernetes, self.evidence.setting.depth) = (version, self.cluster.depth());
        let mode = self.plan.suite.spec.apply.unwrap_or(version.default_apply());
        (self.record.server_version, self.record.apply) = (Some(version.to_string()), Some(mode));
        let Rendered { given, previous, stages, .. } = &mut self.rendered;
        for prepared in given.iter_mut().chain(previous).chain(stages) {
            let is_default = prepared.spec.apply.or(self.plan.suite.spec.apply).is_none();
            if is_default && matches!(prepared.stage.installer, Installer::Manifests(_)) {
                prepared.stage.installer = Installer::Manifests(mode);
            }
        }
    }

    /// Everything up to the end of the first install, or of the upgrade.
    async fn install(&mut self, site: &Site<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let clock = self.clock;
        let is_first = self.rendered.given.is_empty() && self.rendered.previous.is_empty();
        let pass = if is_first && self.plan.suite.provider() == ProviderKind::ControlPlane {
            let install = async {
                let early = site.head_start(&self.rendered.stages[0], self.evidence.setting.profile).await?;
                self.furnish(site).await?;
                Ok::<_, Failure>(site.install(&mut self.rendered.stages, Phase::Install, early).await?)
            };
            clock.time(Phase::Install, install).await?
        } else if self.rendered.previous.is_empty() {
            clock.time(Phase::Given, self.furnish(site)).await?;
            clock.time(Phase::Install, site.install(&mut self.rendered.stages, Phase::Install, Vec::new())).await?
        } else {
            clock.time(Phase::Given, self.furnish(site)).await?;
            clock.time(Phase::Previous, self.install_previous(site, scenarios)).await?;
            let upgrade = Box::pin(site.install(&mut self.rendered.stages, Phase::Upgrade, Vec::new()));
            clock.time(Phase::Upgrade, scenarios.during(Phase::Upgrade, upgrade)).await??
        };
        self.evidence.install = Some(pass);
        self.evidence.stages = stages_of(&self.rendered.stages);
        self.evidence.made_namespaces = site.made_namespaces();
        Ok(())
    }

    /// Makes the cluster what the suite takes for granted: images, `given`, and the profile.
    async fn furnish(&mut self, site: &Site<'_>) -> Result<(), Failure> {
        site.open().await?;
        self.load_images().await?;
        if !self.rendered.given.is_empty() {
            let mut pass = site.install(&mut self.rendered.given, Phase::Given, Vec::new()).await?;
            // Where no pods run, the trouble of a workload that is only given stops nothing.
            pass.unsettled.retain(|_| self.plan.suite.provider() != ProviderKind::ControlPlane);
            if let Some(fault) = pass.first_fault() {
                return Err(Failure::Machine(format!("what is given cannot be installed: {fault}")));
            }
            self.evidence.given = stages_of(&self.rendered.given);
            site.open().await?;
        }
        if let Some(reason) = self.cluster.enforce_profile().await? {
            self.clock.progress.note(&reason);
            self.evidence.setting.profile_unenforced = Some(reason);
        }
        Ok(())
    }

    async fn load_images(&mut self) -> Result<(), Failure> {
        let suite = &self.plan.suite;
        for image in suite.spec.images.iter().filter(|_| suite.provider() != ProviderKind::ControlPlane) {
            self.clock.progress.stage(format!("loading {}", image.archive));
            let loaded = self.cluster.load_image(Path::new(&image.archive)).await?;
            if let Some(new) = loaded.first() {
                self.rendered.swap_image(image, &new.reference);
            }
            self.record.images.extend(loaded);
        }
        Ok(())
    }

    async fn install_previous(&mut self, site: &Site<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure> {
        let pass = site.install(&mut self.rendered.previous, Phase::Previous, Vec::new()).await?;
        self.evidence.previous = stages_of(&self.rendered.previous);
        scenarios.before_upgrade().await?;
        // What the controllers made for the scenarios is not the upgrade's doing.
        site.live().await?;
        let before = site.resulting(&Stage::objects_of(&self.evidence.previous));
        self.evidence.upgrade = Some(Upgrade { previous_fault: pass.first_fault(), before, ..Upgrade::default() });
        Ok(())
    }

    async fn probe(&mut self, site: &Site<'_>, stack: &Objects) -> Result<(), Failure> {
        let api = self.cluster.access().api();
        let known = self.evidence.install.as_ref().map_or(&[][..], |pass| &pass.unsettled);
        site.await_young_pods(stack, known, Prepared::longest_timeout(&self.rendered.stages)).await;
        site.live().await?;
        (self.evidence.live, self.evidence.sight) = site.seen(stack);
        self.evidence.served = api.resources().await?;
        let again = if self.wants(Phase::Reinstall) { &self.rendered.stages[..] } else { &[] };
        let probe = probe::run(self.cluster, &api, stack, &self.evidence.live, &self.evidence.served);
        let (probe, rehearsal) = tokio::join!(probe, site.rehearse(again));
        (self.evidence.probe, ()) = (probe?, rehearsal?);
        Ok(())
    }

    fn snapshot(&mut self, site: &Site<'_>, stack: &Objects, flags: &ClusterOptions) -> Result<(), Failure> {
        let (suite, redactor) = (&self.plan.suite, &self.plan.suite.redactor);
        let wanted = suite.spec.snapshots.as_ref().filter(|_| self.wants(Phase::Snapshot));
        redactor.learn_objects(&site.seen(stack).0);
        let resources = snapshot::normalise(&site.resulting(stack), stack, redactor);
        self.evidence.upgrade.iter_mut().for_each(|upgrade| upgrade.upgraded = resources.clone());
        self.record.resources = Some(resources.clone());
        let Some(folder) = wanted else { return Ok(()) };
        let has_fault = self.evidence.install.as_ref().is_some_and(|pass| pass.first_fault().is_some());
        if has_fault && self.fails_so_far() {
            let reason = "the install failed, so its resources are neither compared nor accepted";
            self.evidence.omitted.insert(Phase::Snapshot, Omission::NotRun(reason.into()));
            return Ok(());
        }
        let (store, partial) = (Store { dir: &folder.dir, rules: &folder.ignore, redactor }, self.why_partial(flags));
        let is_gone = |id: &ObjectId| partial.is_none() && !stack.contains(id);
        let outcome =
            if flags.update_snapshots { store.update(&resources, is_gone) } else { store.compare(&resources) }?;
        self.evidence.snapshot = Some(SnapshotEvidence { partial, ..outcome });
        Ok(())
    }

    /// Where it does not, a waiver or the baseline has accepted the install as it is.
    fn fails_so_far(&self) -> bool {
        let policy = Policy { expectations: Vec::new(), require: None, ..self.plan.policy.clone() };
        let mut judgement = check::judge(&self.evidence, &check::all());
        judgement.findings.retain(|finding| finding.phase <= Phase::Probe);
        judgement.redact_causes(&self.plan.suite.redactor);
        verdict::decide(judgement, &self.evidence, &policy, None).verdict != Verdict::Pass
    }

    /// Why a resource may be missing although the stack still makes it.
    fn why_partial(&self, flags: &ClusterOptions) -> Option<String> {
        let evidence = &self.evidence;
        let mut steps = evidence.scenarios.steps().map(|(_, step)| step).chain(&evidence.scenarios.setup);
        let is_broken = |pass: &Pass| pass.failures.iter().any(|failure| !failure.healed) || !pass.unsettled.is_empty();
        if !self.plan.suite.spec.scenarios.iter().all(|scenario| flags.selection().includes(scenario)) {
            Some("not all scenarios were selected".into())
        } else if steps.any(|step| matches!(step.outcome, StepOutcome::Failed(_))) {
            Some("a step failed".into())
        } else if evidence.install.as_ref().is_some_and(is_broken) {
            Some("a part of the stack did not come up".into())
        } else {
            evidence.sight.hides(&evidence.stack())
        }
    }

    /// `held` is what the scenarios deleted, and waited for in vain.
    async fn uninstall(&mut self, site: &Site<'_>, held: Vec<ObjectId>) -> Result<(), Failure> {
        let is_borrowed = self.plan.suite.provider() == ProviderKind::Kubeconfig;
        let has_state = self.rendered.stages.iter().any(|prepared| prepared.spec.uninstall.is_some());
        let mut uninstall = site.uninstall(&self.rendered.stages, held, is_borrowed || has_state).await?;
        let was_sound = self.evidence.install.as_ref().is_some_and(|pass| pass.first_fault().is_none());
        let is_clear = uninstall.stuck.is_empty() && uninstall.slow.is_empty() && uninstall.spared.is_empty();
        if (has_state || !uninstall.leftovers.is_empty()) && was_sound && is_clear {
            uninstall.again = Some(site.install(&mut self.rendered.stages, Phase::Uninstall, Vec::new()).await?);
            if is_borrowed {
                site.uninstall(&self.rendered.stages, Vec::new(), true).await?;
            }
        }
        self.evidence.uninstall = Some(uninstall);
        Ok(())
    }
}
