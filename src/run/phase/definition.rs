//! The shape of a phase.

use async_trait::async_trait;

use crate::{
    check,
    evidence::{Evidence, Omission},
    model::Phase,
    run::{Failure, Plan, Rendered, Session, Skippable, options::spelling},
    scenario::Scenarios,
    verdict::{self, Policy, Verdict},
};

#[async_trait(?Send)]
pub trait RunPhase {
    fn phase(&self) -> Phase;

    /// Why it will leave no evidence. The checks that need it are told so.
    fn omission(&self, _plan: &Plan, _rendered: &Rendered) -> Option<Omission> {
        None
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        session.includes(self.phase())
    }

    /// Adds to the session's evidence. A fault of the stack is no failure here.
    async fn run(&self, session: &mut Session<'_>, scenarios: &mut Scenarios<'_>) -> Result<(), Failure>;
}

pub fn not_applicable(reason: &str) -> Option<Omission> {
    Some(Omission::NotApplicable(reason.into()))
}

fn not_run(reason: &str) -> Option<Omission> {
    Some(Omission::NotRun(reason.into()))
}

/// For a phase that `--skip` names.
pub fn skipped(plan: &Plan, phase: Skippable) -> Option<Omission> {
    let is_skipped = plan.options.cluster.as_ref()?.skip.contains(&phase);
    is_skipped.then(|| Omission::NotRun(format!("left out by --skip {}", spelling(phase))))
}

/// For a phase that takes the stack away, where the user wants it to stay.
pub fn stays_installed(plan: &Plan) -> Option<Omission> {
    match plan.options.cluster.as_ref()? {
        flags if flags.keep => not_run("left out by --keep"),
        flags if flags.uninstall || plan.capabilities().is_disposable => None,
        _ => not_run("on a cluster of yours it needs --uninstall"),
    }
}

/// Whether the install has a fault that no waiver or baseline accepts.
pub fn has_install_failed(plan: &Plan, evidence: &Evidence) -> bool {
    if evidence.install.as_ref().is_none_or(|pass| pass.first_fault().is_none()) {
        return false;
    }
    let policy = Policy { expectations: Vec::new(), require: None, ..plan.policy.clone() };
    let mut judgement = check::judge(evidence, &check::all());
    judgement.findings.retain(|finding| finding.phase <= Phase::Probe);
    judgement.redact_causes(&plan.suite.redactor);
    verdict::decide(judgement, evidence, &policy, None).verdict != Verdict::Pass
}

/// For a phase that an upgrade leaves to the fresh install beside it.
pub fn left_to_fresh_install(plan: &Plan, rendered: &Rendered) -> Option<Omission> {
    let is_left = plan.options.cluster.is_some() && !rendered.previous.is_empty() && plan.reports_fresh_install();
    not_applicable("it is judged in the fresh install").filter(|_| is_left)
}
