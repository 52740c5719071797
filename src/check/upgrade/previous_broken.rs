use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "upgrade/previous-broken",
    depth: Depth::Api,
    needs: Some(Phase::Upgrade),
    reads: Check::STATE,
    summary: "The previous release does not install, so the upgrade starts from less than users have",
    cause: "The upgrade was tried on whatever of the previous release got through. A fault that lies in the rest \
            cannot show.",
    remediation: "upgrade on a Kubernetes version and a profile that the previous release supports",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(upgrade) = &facts.upgrade else { return };
    out.judged();
    if let Some(fault) = &upgrade.previous_fault {
        out.report(Finding::warning("the previous release did not install whole").observed(fault));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures},
        evidence::{Evidence, install::Upgrade},
    };

    fn after(fault: Option<&str>) -> Evidence {
        Evidence {
            upgrade: Some(Upgrade { previous_fault: fault.map(Into::into), ..Upgrade::default() }),
            ..fixtures::installed("")
        }
    }

    #[test]
    fn its_first_fault_is_quoted() {
        assert_eq!(CHECK.fires(&after(Some("refused"))).observed.as_deref(), Some("refused"));
    }

    #[test]
    fn a_sound_previous_release_passes() {
        assert_eq!(CHECK.status(&after(None)), Status::Passed);
    }
}
