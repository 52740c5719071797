use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Finding, Phase, Symptom,
        made_for::{self, Sign},
    },
};

pub const CHECK: Check = Check {
    id: "resilience/leftover",
    depth: Depth::Pods,
    needs: Some(Phase::Resilience),
    reads: Check::STATE,
    summary: "Something that was made for a custom resource stays when that is deleted",
    cause: "It has no owner reference, as across namespaces it cannot, and the finalizer misses it. It is known by \
            bearing the resource's UID, or its namespace and name. One that only bears the name, a Secret and a custom \
            resource may be kept on purpose, and are warnings. Claims and volumes do not count.",
    remediation: "give it an owner reference, or delete it in the resource's finalizer",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(shaken) = &facts.resilience else { return };
    let Some(removal) = &shaken.removal else { return out.not_checked(super::KEPT) };
    if removal.deletions.iter().any(|deletion| deletion.held_by.is_empty()) {
        out.judged();
    }
    for object in &removal.unowned {
        let signs = removal.deletions.iter().filter_map(|one| Some((made_for::sign(object, &one.object)?, one)));
        let Some((sign, deletion)) = signs.max_by_key(|(sign, one)| (*sign, one.object.name().len())) else { continue };
        let (id, resource) = (object.id(), deletion.object.id());
        let is_certain = sign == Sign::Identity && id.is_built_in() && !object.is("Secret");
        let finding = Finding::error_if(is_certain, format!("{id} stays after {resource} is deleted"));
        let finding = finding.about(resource).related(id).key(&id.kind).source(deletion.source.clone());
        let by = Vec::from_iter(object.managers()).join(" and ");
        let finding =
            finding.label("made here").observed(format!("it was written by {by}, and has no owner reference"));
        if deletion.held_by.is_empty() {
            out.report(finding.alike_in((&resource.kind, &id.kind)).explains(Symptom::Left(id.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::deleted, *};
    use crate::check::Status;

    #[rstest]
    #[case(&[], "ConfigMap", "{name: reg-team-iris, namespace: system}", Status::Failed)]
    #[case(&[], "ConfigMap", "{name: iris-card, namespace: team}", Status::Warned)]
    #[case(&[], "Secret", "{name: reg-team-iris, namespace: system}", Status::Warned)]
    #[case(&[], "ConfigMap", "{name: registry, namespace: system}", Status::Passed)]
    #[case(&["a.test/clean"], "ConfigMap", "{name: reg-team-iris, namespace: system}", Status::NotApplicable)]
    fn it_is_as_grave_as_it_is_certain(
        #[case] held_by: &[&str],
        #[case] kind: &str,
        #[case] metadata: &str,
        #[case] status: Status,
    ) {
        assert_eq!(
            CHECK.status(&deleted(held_by, &format!("{{apiVersion: v1, kind: {kind}, metadata: {metadata}}}"))),
            status
        );
    }
}
