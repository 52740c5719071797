use crate::{
    check::{Check, Facts, Outcome, logs},
    evidence::runtime::{Cause, ContainerLog, Ending},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "runtime/container-restarts",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A container that had come up crashes later",
    cause: "It panics over an object, runs out of memory or fails its liveness probe, and the kubelet starts it again. \
            Requests and work are lost meanwhile. One exit with no panic is a warning.",
    remediation: "mend what its last words complain of, or raise its memory limit if it was OOMKilled",
    rule,
};

/// The containers that ended after they had been seen to run, at a time when the harness took nothing away from them.
pub fn restarts<'f>(facts: &'f Facts<'_>) -> impl Iterator<Item = (&'f ContainerLog, &'f Ending)> {
    facts.runtime.logs.iter().filter_map(|log| {
        let ending = log.ending.as_ref().filter(|_| !log.workload.is("Job") && !log.workload.is("CronJob"))?;
        let is_shipped = facts.shipped_ancestor(&log.workload).is_some();
        let up_since = if is_shipped { facts.runtime.installed } else { facts.runtime.at_rest }?;
        // The kubelet cuts its times to whole seconds.
        let is_shaken = [ending.at, ending.at + jiff::SignedDuration::from_secs(1)]
            .iter()
            .any(|at| facts.runtime.was_disturbed(*at, &[Cause::Shake]));
        (ending.at.as_second() >= up_since.as_second() && !is_shaken).then_some((log, ending))
    })
}

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if !facts.runtime.logs.is_empty() {
        out.judged();
    }
    for (log, Ending { reason, exit_code, words, .. }) in restarts(facts) {
        let ContainerLog { workload, restarts, .. } = log;
        let mut troubles =
            facts.probe.pods.iter().filter(|pod| pod.workload == *workload).flat_map(|pod| &pod.troubles);
        let says = |signs: &[&str]| words.iter().any(|line| signs.iter().any(|sign| line.contains(sign)));
        // Some programs end to load a new configuration, and any may lose its lease on a busy machine.
        let is_meant = *restarts == 1 && (*exit_code == 0 || says(&["leader election lost", "leaderelection lost"]));
        let mut not_back = facts.resilience.iter().flat_map(|shaken| &shaken.restart.unsettled);
        if is_meant
            || not_back.any(|unsettled| unsettled.object == *workload)
            || troubles.any(|trouble| !trouble.healed)
        {
            continue;
        }
        let is_grave = *restarts > 1 || reason == "OOMKilled" || says(&["panic", "  File \""]);
        let severity = if is_grave { Severity::Error } else { Severity::Warning };
        let what = format!("ran, and then ended with {reason} (exit code {exit_code})");
        let mut finding = logs::about_container(facts, log, severity, &what);
        finding.observed = Some(words.join("\n")).filter(|words| !words.is_empty());
        out.report(finding);
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{
        super::fixtures::{at, complaining},
        *,
    };
    use crate::check::Status;

    #[rstest]
    #[case::a_panic(15, 2, "panic: nil map", Status::Failed)]
    #[case::in_the_second_that_it_came_up(10, 1, "cannot sync", Status::Warned)]
    #[case::one_exit(15, 1, "cannot sync", Status::Warned)]
    #[case::on_purpose(15, 0, "the configuration has changed", Status::Passed)]
    #[case::before_it_came_up(5, 2, "panic: nil map", Status::Passed)]
    #[case::while_its_database_was_away(35, 1, "connection refused", Status::Passed)]
    fn a_crash_counts_once_it_had_come_up(
        #[case] second: i64,
        #[case] exit_code: i64,
        #[case] words: &str,
        #[case] status: Status,
    ) {
        let mut evidence = complaining(false, "", &[], Cause::Shake);
        evidence.runtime.installed = Some(at(10) + jiff::SignedDuration::from_millis(500));
        let log = &mut evidence.runtime.logs[0];
        (log.restarts, log.ending) =
            (1, Some(Ending { at: at(second), reason: "Error".into(), exit_code, words: vec![words.into()] }));
        assert_eq!(CHECK.status(&evidence), status);
    }
}
