use std::collections::HashSet;

use crate::{
    check::{Check, Facts, Outcome},
    evidence::install::Workaround,
    model::{Depth, Finding, Phase, Severity, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/needed-retry",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: Check::STATE,
    summary: "The install fails at first and passes on a retry",
    cause: "Something is applied before what it needs is ready. A loop around the installer hides that, and whoever \
            installs without the loop sees the failure. It is a warning where the stage declares `retries`.",
    remediation: "move what failed behind what it needs: further down in its file, or into a later stage",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    // Stand-ins are up at once, so without pods an install that passes proves nothing.
    if facts.setting.depth < Depth::Pods {
        out.not_checked("races with the stack's own servers need running pods");
    }
    out.judged();
    // The harness held these back for their CRD, which is reported, and so may have put them behind a webhook.
    let held_back: HashSet<_> = pass.needing(Workaround::WaitedForCrd).map(|one| &one.object).collect();
    for refusal in
        facts.healed(pass).filter(|refusal| !(refusal.status.is_transient() && held_back.contains(&refusal.object)))
    {
        let is_declared = facts.stages.get(refusal.stage).is_some_and(|stage| stage.retries > 0);
        let severity = if is_declared { Severity::Warning } else { Severity::Error };
        let id = &refusal.object;
        let finding = Finding::new(severity, format!("{id} is refused at first, and accepted on a retry")).about(id);
        out.report(finding.observed(&refusal.status.message).phase(pass.phase).symptom(Symptom::Refused(id.clone())));
    }
    for failure in pass.bare_failures().filter(|failure| facts.was_healed(failure)) {
        let Some(stage) = facts.stages.get(failure.stage) else { continue };
        let finding = Finding::warning(format!("installing {} fails at first, and passes on a retry", stage.name));
        out.report(finding.source(stage.source.clone()).observed(&failure.output).phase(pass.phase).key(&stage.name));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case(0, true, Status::Failed)]
    #[case(2, true, Status::Warned)]
    #[case(0, false, Status::Passed)]
    fn a_healed_refusal_is_kept(#[case] retries: u32, #[case] healed: bool, #[case] expected: Status) {
        let mut evidence = StackFixture::sound().refused("door", "failed calling webhook");
        evidence.setting.depth = Depth::Pods;
        evidence.stages[0].retries = retries;
        evidence.install.as_mut().unwrap().refusals[0].healed = healed;
        assert_eq!(CHECK.status(&evidence), expected);
    }

    #[rstest]
    #[case("failed calling webhook", Status::NotChecked)]
    #[case("is forbidden: serviceaccount \"clerk\" not found", Status::Failed)]
    fn without_pods_only_a_late_stand_in_is_excused(#[case] words: &str, #[case] expected: Status) {
        let mut evidence = StackFixture::sound().refused("door", words);
        evidence.install.as_mut().unwrap().refusals[0].healed = true;
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
