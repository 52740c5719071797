use crate::{
    check::{Check, Facts, Outcome},
    evidence::Observation,
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "uninstall/cannot-reinstall",
    depth: Depth::Api,
    needs: Some(Phase::Uninstall),
    reads: &[Observation::Installation, Observation::Objects, Observation::Removal],
    summary: "After an uninstall the stack cannot be installed again",
    cause: "Something that stayed behind is in the way of a fresh install. It is tried whenever anything stayed, or a \
            command did the uninstall.",
    remediation: "have the uninstaller remove what the message names",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(uninstall) = &facts.uninstall else { return };
    if let Some(slow) = uninstall.slow.first() {
        out.not_checked(format!("{slow} was still within its grace period: give the stage a longer `timeout`"));
    }
    let Some(again) = &uninstall.again else { return };
    out.judged();
    let Some(fault) = again.first_fault() else { return };
    if let Some(reason) = facts.skipped_hook(&["pre-delete", "post-delete"], None) {
        return out.not_checked(reason);
    }
    let mut finding = Finding::error("the stack cannot be installed again after it was removed").observed(fault);
    let refused = again.refusals.iter().find(|refusal| !refusal.healed).map(|refusal| &refusal.object);
    finding.object = refused.or(again.unsettled.first().map(|unsettled| &unsettled.object)).cloned();
    finding.symptom = uninstall.failures.first().map(|failure| Symptom::NotRemoved(failure.stage));
    out.report(finding);
}

#[cfg(test)]
mod tests {
    use super::{super::after, *};
    use crate::{
        check::Status,
        evidence::install::{ApplyResult, Failure, Uninstall},
    };

    fn again(failures: Vec<Failure>) -> crate::evidence::Evidence {
        after(Uninstall {
            again: Some(ApplyResult { failures, ..ApplyResult::new(Phase::Uninstall) }),
            ..Uninstall::default()
        })
    }

    #[test]
    fn the_first_fault_is_quoted() {
        let failure = Failure { stage: 0, output: "already exists".into(), healed: false };
        assert_eq!(CHECK.fires(&again(vec![failure])).observed.unwrap(), "already exists");
    }

    #[test]
    fn an_install_that_goes_through_passes() {
        assert_eq!(CHECK.status(&again(Vec::new())), Status::Passed);
    }
}
