use super::references;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::Stage,
    model::{Depth, Finding, Object, ObjectId, Symptom},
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
    let previous = Stage::objects_of(&facts.previous);
    let first = if previous.is_empty() { "pre-install" } else { "pre-upgrade" };
    for (index, stage) in facts.stages.iter().enumerate().filter(|(_, stage)| stage.chart.is_some()) {
        let is_earlier =
            |id: &ObjectId| facts.given.iter().chain(&facts.stages[..index]).any(|s| s.objects.contains(id));
        for workload in stage.objects.workloads() {
            let hook = workload.object;
            for event in hook.hook_events().filter(|event| [first, "post-delete"].contains(event)) {
                out.judged();
                let is_there = |needed: &Object| match needed.hook_events().any(|own| own == event) {
                    // The Job is waited for before the next hook is made. Of one weight, the name goes first.
                    true => (needed.hook_weight(), needed.name()) <= (hook.hook_weight(), hook.name()),
                    false if event == "post-delete" => {
                        needed.is_kept_by_helm() || (needed.is_helm_hook() && !needed.is_passing_hook())
                    }
                    false => previous.get(needed.id()).is_some_and(|old| !old.is_passing_hook()),
                };
                for reference in references::of(&workload).iter().filter(|reference| !is_earlier(&reference.target)) {
                    let Some(needed) = stage.objects.get(&reference.target).filter(|needed| !is_there(needed)) else {
                        continue;
                    };
                    let when = if event == first { "creates only afterwards" } else { "has deleted by then" };
                    let message = format!("the {event} hook {} needs {}, which Helm {when}", hook.id(), needed.id());
                    let finding =
                        Finding::error(message).at(&reference.name).label("not there yet").related(needed.id());
                    let finding = finding.key(format!("{event} {}", needed.id()));
                    out.report(match event == first {
                        true => {
                            finding.explains(Symptom::Failed(index)).explains(Symptom::Unsettled(hook.id().clone()))
                        }
                        false => finding.label("gone by then"),
                    });
                }
            }
        }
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
    #[case::afterwards("post-install", "{}", Status::NotApplicable)]
    fn its_account_must_be_there(#[case] event: &str, #[case] of_account: &str, #[case] expected: Status) {
        let chart = format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: clerk, annotations: {of_account}}}}}\n---\n\
         {{apiVersion: v1, kind: Pod, metadata: {{name: init, annotations: {{helm.sh/hook: {event}}}}}, spec: {{serviceAccountName: clerk}}}}"
        );
        assert_eq!(CHECK.status(&fixtures::charted("", &chart)), expected);
    }
}
