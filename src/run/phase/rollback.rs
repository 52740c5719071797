//! Goes back to the previous release: by `helm rollback`, or by installing it again.

use async_trait::async_trait;

use super::{
    RunPhase,
    definition::{not_applicable, skipped, stays_installed},
};
use crate::{
    evidence::Omission,
    install::{self, Prepared},
    model::Phase,
    run::{Failure, Plan, Rendered, Session, Skippable},
    scenario::Scenarios,
    suite::StageList,
};

pub struct Rollback;

#[async_trait(?Send)]
impl RunPhase for Rollback {
    fn phase(&self) -> Phase {
        Phase::Rollback
    }

    fn omission(&self, plan: &Plan, rendered: &Rendered) -> Option<Omission> {
        let expected = &plan.policy.expectations;
        match () {
            () if rendered.previous.is_empty() => not_applicable("no previous release was given with --upgrade-from"),
            () if !expected.is_empty() && !expected.iter().any(|one| one.check.matches("rollback/failed")) => {
                not_applicable("the reproduction is of another fault")
            }
            () => skipped(plan, Skippable::Rollback).or(stays_installed(plan)),
        }
    }

    fn is_due(&self, session: &Session<'_>) -> bool {
        let was_sound = session.evidence.upgrade.as_ref().is_some_and(|upgrade| upgrade.previous_fault.is_none());
        session.includes(Phase::Rollback) && was_sound && session.is_installed()
    }

    async fn run(&self, session: &mut Session<'_>, _: &mut Scenarios<'_>) -> Result<(), Failure> {
        let Rendered { previous, stages, .. } = &session.rendered;
        let is_same = |a: &Prepared, b: &Prepared| {
            a.stage.chart.as_ref().zip(b.stage.chart.as_ref()).is_some_and(|(a, b)| a.is_same_release(b))
        };
        // Of a release that went through several versions the last counts, and one that was not upgraded stays.
        let is_due = |(index, old): &(usize, &Prepared)| {
            old.release.is_none()
                || (stages.iter().any(|new| is_same(old, new))
                    && !previous[index + 1..].iter().any(|next| is_same(old, next)))
        };
        let (indexes, mut due): (Vec<_>, Vec<_>) =
            previous.iter().enumerate().filter(is_due).map(|(i, old)| (i, old.clone())).unzip();
        let mut pass = install::install(&session.target, &mut session.settler, &mut due, Phase::Rollback, None).await?;
        pass.refusals.iter_mut().for_each(|refusal| refusal.stage = indexes[refusal.stage]);
        pass.failures.iter_mut().for_each(|failure| failure.stage = indexes[failure.stage]);
        session.evidence.rollback = Some(pass);
        if session.includes(Phase::Uninstall) {
            // What is uninstalled is the stack.
            session.install(StageList::Install, Phase::Uninstall).await?;
        }
        Ok(())
    }
}
