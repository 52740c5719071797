//! What the phases of one run on one cluster share.

use std::sync::Arc;

use super::{Clock, Failure, Plan, Rendered};
use crate::{
    evidence::{Evidence, install::ApplyResult},
    install::{self, Settler, Target},
    model::Phase,
    probe,
    provider::Guard,
    report::Record,
    scenario::Scenarios,
    suite::StageList,
};

pub struct Session<'c> {
    pub plan: Arc<Plan>,
    pub target: Target<'c>,
    pub clock: Clock,
    pub rendered: Rendered,
    pub evidence: Evidence,
    pub record: Record,
    pub(super) settler: Settler,
    /// The phase that is on, or that the run broke off in.
    pub(super) unfinished: Option<Phase>,
    /// What ends the run badly once the other phases are over.
    pub(super) late_failure: Option<Failure>,
}

impl<'c> Session<'c> {
    pub fn new(plan: Arc<Plan>, target: Target<'c>, clock: Clock, rendered: Rendered, evidence: Evidence) -> Self {
        let (record, settler, late_failure) = (plan.record(&rendered.inputs), Settler::default(), None);
        Self {
            plan,
            target,
            clock,
            rendered,
            evidence,
            record,
            settler,
            unfinished: Some(Phase::Provision),
            late_failure,
        }
    }

    pub(super) fn includes(&self, phase: Phase) -> bool {
        !self.evidence.omitted.contains_key(&phase)
    }

    /// Whether the first install, or the upgrade, went through.
    pub(super) fn is_installed(&self) -> bool {
        self.evidence.install.as_ref().is_some_and(|pass| pass.first_fault().is_none())
    }

    /// Installs one list of stages. The evidence then has them as the cluster has corrected them.
    pub(super) async fn install(&mut self, list: StageList, phase: Phase) -> Result<ApplyResult, Failure> {
        let first = self.evidence.install.as_ref().filter(|_| phase == Phase::Reinstall);
        let pass =
            install::install(&self.target, &mut self.settler, self.rendered.list_mut(list), phase, first).await?;
        (self.evidence.given, self.evidence.previous, self.evidence.stages) = self.rendered.as_evidence();
        self.evidence.writers = self.target.inventory.writers();
        if phase <= Phase::Install {
            self.evidence.runtime.installed = Some(jiff::Timestamp::now());
        }
        Ok(pass)
    }

    /// Reads the logs of the stack's pods.
    pub(super) async fn listen(&mut self) {
        if self.target.cluster.runs_pods() {
            let stack = self.evidence.stack();
            let live = self.target.inventory.seen(&stack).0;
            probe::listen(self.target.cluster, &stack, &live, &mut self.evidence.runtime).await;
        }
    }

    /// All that was seen, however the run ended, or `None` if the stack was never installed. What a phase saw before it
    /// broke off is not to be trusted.
    pub fn conclude(mut self, scenarios: &Scenarios<'_>) -> (Option<Evidence>, Record) {
        let (cluster, evidence) = (self.target.cluster, &mut self.evidence);
        let (live, sight) = self.target.inventory.seen(&evidence.stack());
        self.plan
            .suite
            .redactor
            .learn_objects(live.iter().chain(&cluster.guard().map(Guard::secrets).unwrap_or_default()));
        if self.unfinished.is_some_and(|phase| phase <= Phase::Probe) {
            (evidence.live, evidence.sight) = (live, sight);
        }
        (evidence.scenarios, evidence.stand_ins) = (scenarios.evidence(), cluster.stand_in_log());
        // The steps that ended before the break still count, those of `setup` too.
        evidence.unfinished = self.unfinished.map(|phase| phase.max(Phase::Scenarios));
        (Some(self.evidence).filter(|evidence| evidence.install.is_some()), self.record)
    }
}
