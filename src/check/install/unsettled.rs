use crate::{
    check::{
        Check, Facts, Outcome, identity,
        pods::{self, Cause},
        webhook::Callee,
    },
    evidence::install::Trouble,
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/unsettled",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    summary: "A workload, CRD or APIService is accepted and never gets ready",
    cause: "The install reports success, and what it installed does not work. No other check knows more of the cause \
            than the cluster says.",
    cure: "follow the cluster's words; `--keep` leaves the cluster up to look into",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    out.judged();
    let callees = Callee::all(facts);
    // OpenShift's own runtime would have added the entry, so that crash must stay a warning.
    let mut excused = pods::failing(facts);
    excused.retain(|failing| matches!(failing.cause, Cause::NoPasswdEntry { .. }));
    let is_excused = |id| excused.iter().any(|failing| failing.running.id() == id);
    for unsettled in pass.unsettled.iter().filter(|one| !identity::is_by_policy(&one.cause) && !is_excused(&one.object))
    {
        let (id, symptom) = (&unsettled.object, Symptom::Unsettled(unsettled.object.clone()));
        let message = match unsettled.kind {
            Trouble::PodsRefused => format!("the pods of {id} are refused"),
            Trouble::PodsFailing => format!("the pods of {id} do not start"),
            Trouble::NotReady => format!("{id} never gets ready"),
            Trouble::Stuck => format!("{id} is stuck in deletion"),
        };
        let mut finding = Finding::error(message).about(id).observed(&unsettled.cause).phase(pass.phase);
        finding.explains = Callee::cut_off_by(&callees, id);
        out.report(finding.symptom(symptom));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, specimen::Specimen};

    #[test]
    fn the_cause_is_quoted() {
        let finding = CHECK.fires(&Specimen::sound().unsettled(Trouble::PodsRefused, "exceeded quota"));
        assert_eq!(finding.observed.unwrap(), "exceeded quota");
    }

    #[test]
    fn a_settled_stack_passes() {
        assert_eq!(CHECK.status(&Specimen::sound().installed()), Status::Passed);
    }
}
