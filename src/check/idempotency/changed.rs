use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    check::{Check, Facts, Outcome, charts},
    evidence::{
        Installer, Observation,
        chart::Chart,
        install::{Verb, Workaround, Write},
    },
    model::{Depth, Finding, ObjectId, Phase, Severity, Symptom, diff::Change},
};

pub const CHECK: Check = Check {
    id: "idempotency/changed",
    depth: Depth::Api,
    needs: Some(Phase::Reinstall),
    reads: &[Observation::Installation, Observation::Objects, Observation::Writes],
    summary: "The second install changes, recreates or restarts something",
    cause: "Installing the same release again should do nothing. Here it writes, so every sync disturbs what is \
            running. It is a warning if another writer put the value back, and an error if the change stayed.",
    remediation: "make the installer write the same thing each time, and only what no controller changes",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.reinstall else { return };
    out.judged();
    let mut by_object: BTreeMap<&ObjectId, Vec<&Write>> = BTreeMap::new();
    facts.second_writes().for_each(|write| by_object.entry(&write.object).or_default().push(write));
    let mut blamed = Vec::new();
    for (&id, writes) in &by_object {
        let is_conflict = pass.needing(Workaround::ForcedConflict).any(|conflict| conflict.object == *id);
        if let Some(mut finding) = judge(facts, id, writes).filter(|_| !is_conflict && !is_meant_to_recur(facts, id)) {
            let is_meant =
                !finding.diff.is_empty() && finding.diff.iter().all(|change| is_meant_by_chart(facts, id, change));
            if is_meant
                && facts.setting.depth < Depth::Pods
                && finding.diff.iter().all(|change| is_handed_over(facts, id, change))
                && facts.stack_may_change(id)
            {
                out.not_checked(format!(
                    "after the first install the chart leaves a field of {id} to its pods, which do not run"
                ));
                continue;
            }
            if is_meant || facts.first_checksum(id).is_some() {
                finding.severity = Severity::Warning;
            }
            finding.explains.extend(
                facts.stack.get(id).filter(|_| is_gone(writes)).into_iter().flat_map(|crd| facts.lost_with(crd)),
            );
            out.report(finding.symptom(Symptom::Changed(id.clone())));
            blamed.push(id);
        }
    }
    // Only a script can delete pods; any other restart follows from a change that is reported above.
    let scripts = facts.stages.iter().filter(|stage| stage.installer == Installer::Command);
    for workload in scripts.flat_map(|stage| stage.objects.workloads()).map(|workload| workload.object.id()) {
        let is_its_pod = |id: &ObjectId| {
            id.is("Pod") && id.namespace == workload.namespace && id.name.starts_with(&format!("{}-", workload.name))
        };
        let restarts = facts.second_writes().any(|write| write.verb == Verb::Deleted && is_its_pod(&write.object));
        if restarts && blamed.is_empty() && !workload.kind.ends_with("Job") {
            out.report(Finding::error(format!("a second install restarts the pods of {workload}")).about(workload));
        }
    }
}

fn is_gone(writes: &[&Write]) -> bool {
    writes.last().is_some_and(|write| write.verb == Verb::Deleted)
}

fn chart_of<'f>(facts: &'f Facts<'_>, id: &ObjectId) -> Option<&'f Chart> {
    facts.stages.iter().find(|stage| stage.objects.contains(id))?.chart.as_ref()
}

/// Whether the chart sets the field on a first install, and not on an upgrade.
fn is_handed_over(facts: &Facts<'_>, id: &ObjectId, change: &Change) -> bool {
    let on_upgrade = chart_of(facts, id).and_then(|chart| chart.as_upgrade.get(id));
    facts.written(id, &change.path).is_some_and(|field| field.exists())
        && on_upgrade.is_some_and(|object| !object.at(&change.path).exists())
}

/// Whether the change follows from `.Release.IsUpgrade` or `.Release.Revision`.
fn is_meant_by_chart(facts: &Facts<'_>, id: &ObjectId, change: &Change) -> bool {
    let Some((chart, own)) = chart_of(facts, id).zip(facts.written(id, &change.path)) else { return false };
    let counts_up = |(before, after): (&str, &str)| {
        before.len() == after.len()
            && before.bytes().zip(after.bytes()).filter(|(a, b)| a != b).all(|(a, b)| a.is_ascii_digit() && b > a)
    };
    let [before, after] = [&change.before, &change.after].map(|value| value.as_ref().and_then(Value::as_str));
    chart.as_upgrade.get(id).is_some_and(|object| object.at(&change.path).value != own.value)
        || (chart.uses_revision && before.zip(after).is_some_and(counts_up))
}

fn is_meant_to_recur(facts: &Facts<'_>, id: &ObjectId) -> bool {
    facts.stack.get(id).is_some_and(charts::is_transient) || facts.was_refused(id)
}

fn judge(facts: &Facts<'_>, id: &ObjectId, writes: &[&Write]) -> Option<Finding> {
    let at =
        writes.iter().position(|write| write.verb != Verb::Deleted && !write.owned && facts.is_by_installer(write));
    let is_deleted = |writes: &[&Write]| writes.iter().any(|write| write.verb == Verb::Deleted);
    let Some((earlier, [write, later @ ..])) = at.map(|at| writes.split_at(at)) else {
        return (facts.stack.contains(id) && is_gone(writes))
            .then(|| Finding::error(format!("a second install deletes {id}")).about(id));
    };
    if write.verb == Verb::Created {
        return Some(match facts.stack.contains(id) {
            true if is_deleted(earlier) => {
                Finding::error(format!("a second install deletes and recreates {id}")).about(id)
            }
            true => Finding::warning(format!("a second install brings back {id}, which had gone")).about(id),
            false if is_deleted(later) || facts.install.as_ref().is_none_or(|pass| pass.first_fault().is_some()) => {
                return None;
            }
            false => Finding::error(format!("a second install adds another {}", id.kind))
                .observed(id.to_string())
                .key(&id.kind),
        });
    }
    let (severity, message) = match write.is_undone_by(later) {
        true => (Severity::Warning, format!("a second install changes {id} for a moment")),
        false => (Severity::Error, format!("a second install changes {id}")),
    };
    let field = write.changes.first().and_then(|change| facts.written(id, &change.path));
    Some(
        Finding::new(severity, message)
            .about(id)
            .source(field.and_then(|field| field.source()))
            .diff(write.changes.clone()),
    )
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::{super::second_install::sample, *};
    use crate::check::{Status, fixtures};

    const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: seed}, spec: {}}";

    fn after(stack: &str, writes: &[(&str, Verb)]) -> crate::evidence::Evidence {
        let mut evidence = fixtures::installed(stack);
        for (turn, &(manager, verb)) in writes.iter().enumerate() {
            sample::write(&mut evidence, manager, verb, json!({"a": turn % 2}), json!({"a": 1 - turn % 2}));
        }
        evidence
    }

    #[rstest]
    #[case(&[("helm", Verb::Updated)], Severity::Error, "changes Job")]
    #[case(&[("kubectl", Verb::Updated), ("kube-controller-manager", Verb::Updated)], Severity::Warning, "for a moment")]
    #[case(&[("kubectl", Verb::Deleted), ("kubectl", Verb::Created)], Severity::Error, "recreates")]
    fn a_write_of_the_installer_is_reported(
        #[case] writes: &[(&str, Verb)],
        #[case] severity: Severity,
        #[case] words: &str,
    ) {
        let finding = CHECK.fires(&after(JOB, writes));
        assert_eq!(finding.severity, severity);
        assert!(finding.message.contains(words), "{}", finding.message);
    }

    #[rstest]
    #[case::another_value(json!({"a": 1}), json!({"a": 2}))]
    #[case::another_field(json!({"ab": 1}), json!({"ab": 0}))]
    fn a_later_write_that_does_not_restore_it_leaves_an_error(#[case] before: Value, #[case] new: Value) {
        let mut evidence = after(JOB, &[("kubectl", Verb::Updated)]);
        sample::write(&mut evidence, "kubectl", Verb::Updated, before, new);
        assert_eq!(CHECK.status(&evidence), Status::Failed);
    }

    #[test]
    fn a_controller_at_work_and_a_job_with_a_time_to_live_pass() {
        assert_eq!(CHECK.status(&after(JOB, &[("kube-controller-manager", Verb::Updated)])), Status::Passed);
        let expiring = JOB.replace("spec: {}", "spec: {ttlSecondsAfterFinished: 0}");
        assert_eq!(CHECK.status(&after(&expiring, &[("shakedown", Verb::Created)])), Status::Passed);
    }

    #[test]
    fn an_autoscaler_that_leaves_no_name_passes() {
        let mut evidence = fixtures::installed("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}");
        let replicas = |count: u8| json!({"spec": {"replicas": count}});
        sample::write(&mut evidence, "", Verb::Updated, replicas(1), replicas(2));
        sample::second(&mut evidence).writes[0].manager = None;
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }

    #[test]
    fn a_watch_with_a_gap_proves_nothing() {
        let mut evidence = after(JOB, &[]);
        sample::second(&mut evidence).gap = Some("the watch expired".into());
        assert_eq!(CHECK.status(&evidence), Status::NotChecked);
    }
}
