//! A run's manners on a cluster that is the user's: it asks before it changes anything, and tidies up.

use std::collections::BTreeSet;

use super::{Clock, Failure, Rendered, Session};
use crate::{
    host::Progress,
    install,
    manifest::InputError,
    model::Phase,
    provider::{Guard, Mode},
    scenario::Scenarios,
};

const MOST_LISTED: usize = 40;

/// Ends the run before its first write if it would change what it did not make, and else says what it will do.
pub(super) async fn ask_leave(
    guard: &Guard,
    session: &mut Session<'_>,
    scenarios: &Scenarios<'_>,
) -> Result<(), Failure> {
    let is_uninstalled = session.includes(Phase::Uninstall);
    let Session { plan, target, rendered, clock: Clock { progress, .. }, .. } = session;
    guard.switch(Mode::Rehearse);
    let mut changes = install::foresee(target, rendered.all_mut()).await?;
    scenarios.foresee().await?;
    changes.extend(changes_of(guard));
    let is_allowed = plan.options.cluster.as_ref().is_some_and(|flags| flags.allow_overwrite);
    if !is_allowed && !changes.is_empty() {
        return Err(refusal("nothing was written, since the run would change what it did not make", &changes));
    }
    guard.switch(if is_allowed { Mode::Allow } else { Mode::Refuse });
    let context = plan.suite.spec.cluster.context.as_deref().unwrap_or_default();
    announce(rendered, context, progress);
    changes
        .iter()
        .for_each(|change| progress.note(format_args!("context {context}: {}", change.replace("would", "will"))));
    progress.note(if is_uninstalled {
        "what the run creates is deleted afterwards"
    } else {
        "the stack stays afterwards"
    });
    Ok(())
}

/// Resolves once the guard has refused a write that could not be foreseen, such as a command's.
pub(super) async fn refused(guard: Option<&Guard>) -> Failure {
    let Some(guard) = guard else { return std::future::pending().await };
    guard.refused().await;
    refusal("the run was stopped before it changed what it did not make", &changes_of(guard))
}

pub(super) async fn sweep(guard: &Guard, progress: &Progress) {
    progress.stage("deleting what the run has made");
    let left: Vec<_> = guard.sweep().await.iter().map(|made| made.id.to_string()).collect();
    if !left.is_empty() {
        progress.note(format_args!(
            "the run made these, and they stay, as others use them or they do not go:{}",
            listed(&left)
        ));
    }
}

fn changes_of(guard: &Guard) -> Vec<String> {
    guard.take_changes().iter().map(|(id, change)| format!("{id} {change}")).collect()
}

fn refusal(cause: &str, changes: &[String]) -> Failure {
    let help = "use another namespace or cluster, or add --allow-overwrite; nothing that it changes is restored";
    InputError::new("", format!("{cause}:{}", listed(changes))).help(help).into()
}

fn listed(lines: &[String]) -> String {
    let more = lines.len().checked_sub(MOST_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    lines.iter().take(MOST_LISTED).chain(&more).map(|line| format!("\n  {line}")).collect()
}

fn announce(rendered: &Rendered, context: &str, progress: &Progress) {
    for stage in rendered.all().map(|prepared| &prepared.stage) {
        let places = stage.objects.iter().map(|o| if o.namespace().is_empty() { "the cluster" } else { o.namespace() });
        let places = Vec::from_iter(BTreeSet::from_iter(places)).join(", ");
        progress.note(match stage.objects.len() {
            0 => format!("context {context}: about to run `{}`", stage.name),
            1 => format!("context {context}: about to write the object of {} to {places}", stage.name),
            count => format!("context {context}: about to write the {count} objects of {} to {places}", stage.name),
        });
    }
}
