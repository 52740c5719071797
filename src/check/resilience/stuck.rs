use crate::{
    check::{Check, Facts, Outcome, logs},
    evidence::resilience::Deletion,
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "resilience/stuck",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "A scenario's custom resource is stuck in Terminating while its controller runs",
    cause: "The code behind its finalizer fails, or the controller may not remove the finalizer. Neither the resource \
            nor its namespace can be deleted.",
    remediation: "mend what the controller's log complains of, so that it gets to remove its finalizer",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(shaken) = &facts.resilience else { return };
    let Some(removal) = &shaken.removal else { return out.not_checked(super::KEPT) };
    for Deletion { object, source, held_by } in &removal.deletions {
        out.judged();
        let id = object.id();
        // The uninstall knows of a write that was denied, and tells that better.
        let is_denied = facts.uninstall.iter().flat_map(|uninstall| &uninstall.denials).any(|(denied, _)| denied == id);
        if held_by.is_empty() || is_denied {
            continue;
        }
        let finding = Finding::error(format!("{id} is stuck in Terminating")).about(id).source(source.clone());
        let finding =
            finding.label("made here").observed(format!("it is held by the finalizer {}", held_by.join(", ")));
        let finding =
            finding.alike_in((&id.kind, held_by)).symptom(Symptom::NotBack).explains(Symptom::Left(id.clone()));
        out.report(logs::attach(finding, facts, id, None));
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{deleted, shaken},
        *,
    };
    use crate::check::Status;

    #[test]
    fn its_finalizer_is_named() {
        assert_eq!(
            CHECK.fires(&deleted(&["a.test/clean"], "")).observed.unwrap(),
            "it is held by the finalizer a.test/clean"
        );
        assert_eq!(CHECK.status(&deleted(&[], "")), Status::Passed);
        assert_eq!(CHECK.status(&shaken(|_| ())), Status::NotChecked);
    }
}
