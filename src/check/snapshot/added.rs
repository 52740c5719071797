use super::comparison;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "snapshot/added",
    depth: Depth::Api,
    needs: Some(Phase::Snapshot),
    reads: Check::STATE,
    summary: "The stack makes a resource that has no snapshot",
    cause: "The release, or one of its controllers, now makes an object that nobody has reviewed.",
    remediation: comparison::REMEDIATION,
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(comparison) = comparison::to_judge(facts, out) else { return };
    if comparison.stored == 0 && !comparison.added.is_empty() {
        let finding = Finding::error(format!("{} holds no snapshots", comparison.dir));
        return out.report(finding.help("write them with --update-snapshots, or correct the folder's name"));
    }
    for id in &comparison.added {
        out.report(Finding::error(format!("{id} has no snapshot")).about(id).label("new"));
    }
}

#[cfg(test)]
mod tests {
    use super::{comparison::compared, *};
    use crate::check::Status;

    #[test]
    fn a_new_object_is_reported_at_its_line() {
        let finding = CHECK.fires(&compared(|comparison, id| comparison.added.push(id)));
        assert_eq!(finding.source.unwrap().line, 3);
    }

    #[test]
    fn an_empty_folder_is_one_finding() {
        let evidence = compared(|comparison, id| (comparison.stored, comparison.added) = (0, vec![id.clone(), id]));
        assert_eq!(CHECK.fires(&evidence).message, "accepted holds no snapshots");
    }

    #[test]
    fn an_update_is_not_judged() {
        let evidence = compared(|comparison, id| (comparison.updated, comparison.added) = (true, vec![id]));
        assert_eq!(CHECK.status(&evidence), Status::NotApplicable);
        assert_eq!(CHECK.status(&compared(|_, _| {})), Status::Passed);
    }
}
