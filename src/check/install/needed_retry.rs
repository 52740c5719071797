use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase, Severity, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/needed-retry",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    summary: "The install fails at first and passes on a retry",
    cause: "Something is applied before what it needs is ready. A loop around the installer hides that, and whoever \
            installs without the loop sees the failure. It is a warning where the stage declares `retries`.",
    cure: "move what failed into a later stage than what it waits for",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    out.judged();
    for refusal in pass.refusals.iter().filter(|refusal| refusal.healed) {
        let is_declared = facts.stages.get(refusal.stage).is_some_and(|stage| stage.retries > 0);
        // Below depth `pods` it was a stand-in that came late, and not the stack's own server.
        let is_played = facts.setting.depth < Depth::Pods && refusal.message.contains("webhook");
        let severity = if is_declared || is_played { Severity::Warning } else { Severity::Error };
        let id = &refusal.object;
        let finding = Finding::new(severity, format!("{id} is refused at first, and accepted on a retry")).about(id);
        out.report(finding.observed(&refusal.message).phase(pass.phase).symptom(Symptom::Refused(id.clone())));
    }
    for failure in pass.failures.iter().filter(|failure| failure.healed) {
        let Some(stage) = facts.stages.get(failure.stage) else { continue };
        let finding = Finding::warning(format!("installing {} fails at first, and passes on a retry", stage.name));
        out.report(finding.source(stage.source.clone()).observed(&failure.output).phase(pass.phase).key(&stage.name));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, specimen::Specimen};

    #[rstest]
    #[case(Depth::Pods, 0, true, Status::Failed)]
    #[case(Depth::Pods, 2, true, Status::Warned)]
    #[case(Depth::Api, 0, true, Status::Warned)]
    #[case(Depth::Pods, 0, false, Status::Passed)]
    fn a_healed_refusal_is_kept(
        #[case] depth: Depth,
        #[case] retries: u32,
        #[case] healed: bool,
        #[case] expected: Status,
    ) {
        let mut evidence = Specimen::sound().refused("door", "failed calling webhook");
        evidence.setting.depth = depth;
        evidence.stages[0].retries = retries;
        evidence.install.as_mut().unwrap().refusals[0].healed = healed;
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
