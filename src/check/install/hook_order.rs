use super::references;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Key, Object, ObjectId, Objects, Severity, Symptom, rbac},
};

pub const CHECK: Check = Check {
    id: "install/hook-order",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A Helm hook needs an object that is not there when it runs",
    cause: "Helm runs a pre-install hook before it creates the release, and a post-delete hook after it has removed \
            it. The hook's pod is forbidden or never starts, and Helm times out.",
    remediation: "make what it needs a hook too, with a lower `helm.sh/hook-weight`, or run the hook at another event",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (index, stage) in facts.stages.iter().enumerate().filter(|(_, stage)| stage.chart.is_some()) {
        let is_earlier =
            |id: &ObjectId| facts.given.iter().chain(&facts.stages[..index]).any(|s| s.objects.contains(id));
        for workload in stage.objects.workloads() {
            let hook = workload.object;
            // An upgrade's own events are judged beside a fresh install, which has the others.
            let is_due = |event: &&str| facts.upgrade.is_none() || event.ends_with("upgrade");
            for event in hook.hook_events().filter(is_due) {
                out.judged();
                let is_missing =
                    |needed: &&Object| !is_earlier(needed.id()) && !is_there(needed, hook, event, facts.previous_stack);
                let when = if event == "post-delete" { "has deleted by then" } else { "creates only afterwards" };
                let finding = |severity, needed: &Object| {
                    let message = format!("the {event} hook {} needs {}, which Helm {when}", hook.id(), needed.id());
                    let finding =
                        Finding::new(severity, message).label("not there when the hook runs").related(needed.id());
                    let failure = [Symptom::Failed(index), Symptom::NotReady(hook.id().clone())];
                    failure
                        .into_iter()
                        .filter(|_| !event.ends_with("delete"))
                        .fold(finding.key(needed.id()).alike_in((hook.id(), needed.id())), Finding::explains)
                };
                for reference in references::of(&workload) {
                    if let Some(needed) = stage.objects.get(&reference.target).filter(is_missing) {
                        out.report(finding(Severity::Error, needed).at(&reference.name));
                    }
                }
                // An account that is a hook itself has its rights for the hook's sake.
                let account = stage
                    .objects
                    .get(&workload.account())
                    .filter(|account| account.is_helm_hook() && !is_missing(account));
                let bindings = account
                    .into_iter()
                    .flat_map(|one| stage.objects.with(Key::Subject { namespace: one.namespace(), name: one.name() }));
                let grants = bindings.map(|binding| {
                    [binding].into_iter().chain(rbac::role_of(&stage.objects, binding)).find(is_missing)
                });
                if let Some(needed) = grants.collect::<Option<Vec<_>>>().and_then(|late| late.into_iter().next()) {
                    out.report(finding(Severity::Warning, needed).at(&workload.spec().get("serviceAccountName")));
                }
            }
        }
    }
}

fn is_there(needed: &Object, hook: &Object, event: &str, previous: &Objects) -> bool {
    let runs_at = |event: &str| needed.hook_events().any(|own| own == event);
    let stays_from_install =
        !needed.is_passing_hook() && (runs_at("pre-install") || (event != "pre-install" && runs_at("post-install")));
    match event {
        // Helm waits for a Job before it makes the next hook. Of one weight, the name goes first.
        _ if runs_at(event) => {
            (needed.hook_weight(), needed.name()) <= (hook.hook_weight(), hook.name())
                || (!event.ends_with("install") && stays_from_install)
        }
        _ if needed.is_helm_hook() => stays_from_install || (event != "pre-install" && !needed.is_passing_hook()),
        "pre-install" => false,
        "pre-upgrade" => previous.is_empty() || previous.contains(needed.id()),
        "post-delete" => needed.is_kept_by_helm(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case::of_the_release("pre-install", "{}", Status::Failed)]
    #[case::a_later_hook("pre-install", "{helm.sh/hook: pre-install, helm.sh/hook-weight: '1'}", Status::Failed)]
    #[case::an_earlier_hook("pre-install", "{helm.sh/hook: pre-install, helm.sh/hook-weight: '-1'}", Status::Passed)]
    #[case::deleted("post-delete", "{}", Status::Failed)]
    #[case::kept("post-delete", "{helm.sh/resource-policy: keep}", Status::Passed)]
    #[case::afterwards("post-install", "{}", Status::Passed)]
    #[case::later_at_another_event(
        "pre-delete",
        "{helm.sh/hook: pre-delete, helm.sh/hook-weight: '1'}",
        Status::Failed
    )]
    fn its_account_must_be_there(#[case] event: &str, #[case] of_account: &str, #[case] expected: Status) {
        let chart = format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: clerk, annotations: {of_account}}}}}\n---\n\
         {{apiVersion: v1, kind: Pod, metadata: {{name: init, annotations: {{helm.sh/hook: {event}}}}}, spec: {{serviceAccountName: clerk}}}}"
        );
        assert_eq!(CHECK.status(&fixtures::charted("", &chart)), expected);
    }
}
