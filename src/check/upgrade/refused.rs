use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "upgrade/refused",
    depth: Depth::Api,
    needs: Some(Phase::Upgrade),
    reads: Check::STATE,
    summary: "An object that a fresh cluster takes is refused over its previous release",
    cause: "The new manifest is merged with what the cluster holds, and the result is invalid. Often a field that an \
            injector or a default filled in outlives the part of the manifest that it belonged to.",
    remediation: "have the upgrade remove the old field first, or set it explicitly in the new release",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(upgrade) = &facts.upgrade else { return };
    out.judged();
    for refusal in facts.refusals().filter(|refusal| upgrade.before.contains(&refusal.object)) {
        let id = &refusal.object;
        match &upgrade.fresh {
            None => out.not_checked("there was no fresh install to compare with"),
            Some(fresh) if fresh.contains(id) => {
                let finding =
                    Finding::error(format!("the upgrade is refused for {id}, although a fresh install is not"));
                let symptom = Symptom::Refused(id.clone());
                out.report(
                    finding.about(id).observed(&refusal.status.message).symptom(symptom.clone()).explains(symptom),
                );
            }
            Some(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures},
        evidence::{
            Evidence,
            install::{ApplyResult, Upgrade},
        },
    };

    const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

    fn refused_where_a_fresh_cluster_holds(fresh: &str) -> Evidence {
        let evidence = fixtures::installed(MAP);
        let install = ApplyResult {
            refusals: vec![fixtures::refusal(&evidence, "a", "invalid")],
            ..ApplyResult::new(Phase::Upgrade)
        };
        let upgrade = Upgrade { before: evidence.stack(), fresh: Some(fixtures::objects(fresh)), ..Upgrade::default() };
        Evidence { install: Some(install), upgrade: Some(upgrade), ..evidence }
    }

    #[test]
    fn a_refusal_that_only_the_upgrade_has_is_its_one_finding() {
        let judgement = crate::check::judge(&refused_where_a_fresh_cluster_holds(MAP), &crate::check::all());
        assert_eq!(judgement.findings.iter().map(|finding| &finding.check).collect::<Vec<_>>(), [CHECK.id]);
    }

    #[test]
    fn what_a_fresh_cluster_refuses_too_is_no_fault_of_the_upgrade() {
        let mut evidence = refused_where_a_fresh_cluster_holds("");
        evidence
            .stages
            .push(crate::check::fixtures::stage("{apiVersion: v1, kind: Namespace, metadata: {name: taken}}"));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }
}
