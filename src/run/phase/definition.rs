//! The shape of a phase.

use async_trait::async_trait;

use crate::{
    evidence::Omission,
    model::Phase,
    run::{Failure, Plan, Rendered, Session},
    scenario::Scenarios,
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

pub fn not_run(reason: &str) -> Option<Omission> {
    Some(Omission::NotRun(reason.into()))
}

/// For a phase that an upgrade leaves to the fresh install beside it.
pub fn left_to_fresh_install(plan: &Plan, rendered: &Rendered) -> Option<Omission> {
    let is_left = plan.options.cluster.is_some() && !rendered.previous.is_empty() && plan.reports_fresh_install();
    not_applicable("it is judged in the fresh install").filter(|_| is_left)
}
