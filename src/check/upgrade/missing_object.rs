use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Object, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "upgrade/missing-object",
    depth: Depth::Api,
    needs: Some(Phase::Upgrade),
    reads: Check::STATE,
    summary: "An upgraded cluster lacks an object that a fresh install has",
    cause: "A template renders it only on a first install, or only where `lookup` finds none, so the upgrade deletes \
            or never makes it.",
    remediation: "render it on every install and upgrade",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some((_, fresh)) = facts.end_states(out) else { return };
    out.judged();
    let is_lasting = |object: &&Object| !object.is_helm_hook() && !object.is("Job") && !object.is_in_crds_folder();
    for object in
        facts.stack.iter().filter(is_lasting).filter(|o| fresh.contains(o.id()) && !facts.live.contains(o.id()))
    {
        let finding =
            Finding::error(format!("after the upgrade there is no {}, which a fresh install has", object.id()));
        out.report(finding.on(object).symptom(Symptom::NotUpgraded(object.id().clone())).alike_in(object.template()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures},
        evidence::install::Upgrade,
    };

    #[test]
    fn what_a_fresh_install_has_must_be_there() {
        let mut evidence = fixtures::installed("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
        evidence.upgrade = Some(Upgrade { fresh: Some(evidence.stack()), ..Upgrade::default() });
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        evidence.live = Default::default();
        assert_eq!(CHECK.fires(&evidence).object.unwrap().name, "a");
    }
}
