use crate::{
    check::{Check, Facts, Outcome},
    evidence::install::Workaround,
    model::{CERT_MANAGER, Depth, Finding, ObjectId, Phase, webhook::CaSource},
};

pub const CHECK: Check = Check {
    id: "install/needs-cert-manager",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: &[],
    summary: "The stack needs cert-manager and does not install it",
    cause: "On a fresh cluster its Certificates and Issuers fail with \"no matches for kind\", and no CA is injected. A \
            stand-in plays cert-manager in order to go on, and a user has to know to install the real one first.",
    remediation: "name cert-manager's manifests with `--given`, or waive this if your install guide says so",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let asks_for_ca = facts.stack.iter().find_map(CaSource::of);
    if asks_for_ca.is_some() || facts.stack.iter().any(|object| object.id().is_cert_manager()) {
        out.judged();
    }
    let played: Vec<_> = facts.interventions(Workaround::ServedKind).map(|one| one.object.clone()).collect();
    let is_installed = CERT_MANAGER.iter().any(|group| facts.world.contains(&ObjectId::crd("certificates", group)));
    let was_injected = !is_installed && facts.stand_ins.took_part.contains("cert-manager");
    let field = match played.iter().min().and_then(|id| facts.stack.get(id)) {
        Some(first) => Some(first.at("/apiVersion")),
        None => asks_for_ca.filter(|_| was_injected).map(|source| source.annotation().clone()),
    };
    let Some(field) = field else { return };
    // It is the whole stack's, so it keeps its fingerprint when objects come and go.
    let mut finding = Finding::warning("the stack needs cert-manager and does not install it").source(field.source());
    finding.related = if played.is_empty() { vec![field.object.id().clone()] } else { played };
    out.report(finding.label("a stand-in played it"));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, stack_fixture::StackFixture},
        evidence::install::Intervention,
    };

    #[test]
    fn all_that_the_stand_in_served_is_one_finding() {
        let mut evidence = StackFixture::sound().installed();
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        let stack = evidence.stack();
        let played = stack.iter().map(|object| object.id()).filter(|id| id.is_cert_manager());
        evidence
            .install
            .as_mut()
            .unwrap()
            .interventions
            .extend(played.map(|id| Intervention::new(id, Workaround::ServedKind)));
        assert_eq!(CHECK.fires(&evidence).related.len(), 2);
    }

    #[test]
    fn an_injection_alone_needs_it_too() {
        let mut evidence = StackFixture::sound().installed();
        evidence.stand_ins.took_part.insert("cert-manager".into());
        assert_eq!(CHECK.fires(&evidence).related[0].name, "rules");
    }
}
