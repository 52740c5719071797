use crate::{
    check::{Check, Facts, Outcome, logs},
    evidence::resilience::Drift,
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "resilience/drift",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "A deleted child of a custom resource does not come back",
    cause: "The controller makes the object once and does not watch it. After a slip of the hand or a pruning GitOps \
            tool, the resource says that it is ready while a part of it is missing.",
    remediation: "watch the kind and reconcile its owner, as `Owns()` does in controller-runtime",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for Drift { owner, child, missed_for } in facts.resilience.iter().flat_map(|shaken| &shaken.drifts) {
        out.judged();
        let Some(seconds) = missed_for else { continue };
        let finding =
            Finding::warning(format!("{child} was deleted, and the controller of {owner} did not make it again"));
        let finding = finding.about(owner).related(child).key(&child.kind).alike_in((&owner.kind, &child.kind));
        out.report(
            finding
                .source(logs::line_of_controller(facts, owner))
                .observed(format!("it was still missing after {seconds} s")),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{model, shaken},
        *,
    };
    use crate::{check::Status, model::ObjectId};

    #[test]
    fn one_kind_that_stays_away_is_one_warning_at_its_controller() {
        let drift =
            |name, missed_for| Drift { owner: model(name), child: ObjectId::core("Service", "team", name), missed_for };
        assert_eq!(CHECK.status(&shaken(|it| it.drifts = vec![drift("a", None)])), Status::Passed);
        let finding = CHECK.fires(&shaken(|it| it.drifts = vec![drift("a", Some(10)), drift("b", Some(10))]));
        assert!(
            finding.message.starts_with("Service team/a was deleted") && finding.message.ends_with("1 more like it")
        );
        assert_eq!(finding.source.unwrap().line, 9);
    }
}
