//! The phases of one run on one cluster.

use std::path::Path;

use super::{Clock, ClusterOptions, Failure, Plan, Rendered, guest, rendered::stages_of, snapshots};
use crate::{
    cluster::{Cluster, Guard},
    evidence::{Evidence, Installer, Stage, install::Upgrade},
    install::{Prepared, Site},
    model::{ObjectId, Objects, Phase, ProviderKind},
    probe,
    report::Record,
    scenario::Scenarios,
    snapshot,
};

const LATE_PHASES: [Phase; 5] = [Phase::Scenarios, Phase::Probe, Phase::Reinstall, Phase::Snapshot, Phase::Uninstall];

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
            let progress = &self.clock.progress;
            Box::pin(guest::ask_leave(guard, self.plan, &self.rendered, site, scenarios, progress)).await?;
            progress.note(match self.wants(Phase::Uninstall) {
                true => "what the run creates is deleted afterwards",
                false => "the stack stays afterwards",
            });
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
        let redactor = &self.plan.suite.redactor;
        redactor.learn_objects(&site.seen(stack).0);
        let resources = self.record.resources.insert(snapshot::normalise(&site.resulting(stack), stack, redactor));
        self.evidence.upgrade.iter_mut().for_each(|upgrade| upgrade.upgraded = resources.clone());
        snapshots::store(self.plan, flags, resources, &mut self.evidence)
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
