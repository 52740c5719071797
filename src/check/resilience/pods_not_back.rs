use crate::{
    check::{Check, Facts, Outcome},
    evidence::install::NotReadyObject,
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "resilience/pods-not-back",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "Deleted pods do not come back",
    cause: "The workload starts once and not twice: it trips over what its first run left, or the stack's own webhook \
            refuses its pods while it is down. A node drain or an eviction then takes the stack down for good.",
    remediation: "make the start idempotent, and exempt the stack's own pods from its webhooks",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(restart) = facts.resilience.as_ref().map(|shaken| &shaken.restart) else { return };
    if !restart.workloads.is_empty() {
        out.judged();
    }
    // An APIService is down with its server.
    let has_workload = restart.unsettled.iter().any(|unsettled| restart.workloads.contains(&unsettled.object));
    for NotReadyObject { object, cause, .. } in &restart.unsettled {
        if has_workload && object.is("APIService") {
            continue;
        }
        let logs = facts.runtime.logs.iter().rev().filter(|log| log.workload == *object);
        let last_words = logs.filter_map(|log| log.ending.as_ref()).map(|ending| ending.words.join("\n")).take(1);
        let observed = Vec::from_iter([cause.clone()].into_iter().chain(last_words)).join("\n");
        let finding = Finding::error(format!("{object} does not get ready again after the stack's pods were deleted"));
        out.report(
            finding.about(object).observed(observed.trim()).explains(Symptom::NotBack).explains(Symptom::Shaken),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{model, shaken},
        *,
    };
    use crate::{
        check::{Status, all, judge},
        evidence::{install::NotReadyReason, probe::Answer},
    };

    #[test]
    fn all_that_follows_from_it_is_the_one_finding() {
        assert_eq!(CHECK.status(&shaken(|_| ())), Status::Passed);
        let evidence = shaken(|it| {
            let object = it.restart.workloads[0].clone();
            it.restart.unsettled.push(NotReadyObject {
                object,
                kind: NotReadyReason::PodsFailing,
                cause: "the lock is held".into(),
            });
            it.restart.hooks[0].answer = Answer::Failed("no endpoints".into());
            it.restart.not_ready.push((model("iris"), String::new()));
        });
        let mut findings = judge(&evidence, &all()).findings;
        findings.retain(|finding| finding.phase == Phase::Resilience);
        let [finding] = &findings[..] else { panic!("{findings:?}") };
        assert_eq!((finding.check.as_str(), finding.observed.as_deref()), (CHECK.id, Some("the lock is held")));
    }
}
