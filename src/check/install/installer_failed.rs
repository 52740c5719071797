use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{Depth, Finding, Object, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/installer-failed",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: &[],
    summary: "Helm or an installer command fails",
    cause: "The program that installs a stage ended with an error, or ran out of time.",
    remediation: "follow the installer's last words; `--keep` leaves the cluster up to look into",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    if facts.stages.iter().any(|stage| !matches!(stage.installer, Installer::Manifests(_))) {
        out.judged();
    }
    if pass.failures.iter().any(|failure| !failure.healed) && pass.bare_failures().next().is_none() {
        out.not_checked("Helm's failure is reported for the objects that it is about");
    }
    for failure in pass.bare_failures().filter(|failure| !failure.healed) {
        let Some(stage) = facts.stages.get(failure.stage) else { continue };
        let finding = Finding::error(format!("installing {} fails", stage.name)).source(stage.source.clone());
        // Helm names a hook that failed, or that it waited for in vain.
        let is_named = |hook: &&Object| {
            failure.output.split(|c: char| c.is_whitespace() || "/,\"".contains(c)).any(|word| word == hook.name())
        };
        let mut hooks =
            stage.objects.workloads().map(|workload| workload.object).filter(|object| object.is_helm_hook());
        let finding = match hooks.find(is_named) {
            Some(hook) => finding.on(hook).label("this hook fails").explains(Symptom::NotReady(hook.id().clone())),
            None => finding,
        };
        out.report(
            finding
                .observed(&failure.output)
                .phase(pass.phase)
                .key(&stage.name)
                .symptom(Symptom::Failed(failure.stage)),
        );
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, stack_fixture::StackFixture},
        evidence::install::Failure,
    };

    #[rstest]
    #[case(false, Status::Failed)]
    #[case(true, Status::Passed)]
    fn only_a_failure_for_good_counts(#[case] healed: bool, #[case] expected: Status) {
        let mut evidence = StackFixture::sound().installed();
        evidence.stages[0].installer = Installer::Command;
        evidence.install.as_mut().unwrap().failures.push(Failure { stage: 0, output: "exit 1".into(), healed });
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
