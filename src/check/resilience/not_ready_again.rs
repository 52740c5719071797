use crate::{
    check::{Check, Facts, Outcome, logs},
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "resilience/not-ready-again",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "A custom resource that was ready is not after its controller restarts",
    cause: "A starting controller reconciles every object again. This one fails on what is there already, or relied on \
            something that it kept in memory.",
    remediation: "make reconciling idempotent: create or update, and keep no state outside the cluster",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(restart) = facts.resilience.as_ref().map(|shaken| &shaken.restart) else { return };
    if restart.were_ready > 0 {
        out.judged();
    }
    for (object, words) in &restart.not_ready {
        let finding = Finding::error(format!("{object} was ready, and is not after the stack's pods were restarted"));
        let finding = finding.about(object).source(logs::line_of_controller(facts, object)).alike_in(&object.kind);
        let finding = finding.observed(words).symptom(Symptom::NotBack).explains(Symptom::Shaken);
        out.report(logs::attach(finding, facts, object, restart.ended));
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{model, shaken},
        *,
    };
    use crate::check::{Status, runtime::fixtures::complaint};

    #[test]
    fn its_controllers_error_is_quoted() {
        assert_eq!(CHECK.status(&shaken(|it| it.restart.were_ready = 1)), Status::Passed);
        let mut evidence = shaken(|it| it.restart.not_ready.push((model("iris"), "condition Ready is False".into())));
        evidence.runtime.logs[0].complaints.push(complaint(false, "team/iris: already exists", &[30]));
        let observed = "condition Ready is False\nlog of pod-x7k2p/main:\n  team/iris: already exists";
        assert_eq!(CHECK.fires(&evidence).observed.unwrap(), observed);
    }
}
